---
- name: Remove the shop
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Delete the route at once, because every scenario uses its host name, then the namespace
      ansible.builtin.command: "{{ kubectl }} delete {{ item }} --ignore-not-found --wait=false"
      loop:
        - httproute web
        - namespace {{ shop_namespace }}
      changed_when: true

---
- name: Install the shop at its first version
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Apply the manifests and wait for the pods
      ansible.builtin.command: "{{ kubectl }} {{ item }}"
      loop:
        - create namespace {{ shop_namespace }}
        - apply --filename {{ playbook_dir }}/../../../examples/shop.yml
        - rollout status deployment/web --timeout 60s
      changed_when: true

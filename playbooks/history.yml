---
- name: Show earlier releases
  hosts: "{{ query('progressive.delivery.rollout_fleet', 'hosts') }}"
  connection: local
  gather_facts: false
  strategy: "{{ lookup('progressive.delivery.rollout_fleet', 'strategy') }}"
  tasks:
    - name: Show earlier releases
      ansible.builtin.import_role:
        name: progressive.delivery.rollout
        tasks_from: history

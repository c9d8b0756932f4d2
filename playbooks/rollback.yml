---
- name: Go back at once
  hosts: "{{ query('progressive.delivery.rollout_fleet', 'hosts') }}"
  connection: local
  gather_facts: false
  strategy: "{{ lookup('progressive.delivery.rollout_fleet', 'strategy') }}"
  tasks:
    - name: Go back at once
      ansible.builtin.import_role:
        name: progressive.delivery.rollout
        tasks_from: rollback

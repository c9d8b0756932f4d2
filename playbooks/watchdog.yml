---
- name: Abort the open releases that should not stay open
  hosts: "{{ query('progressive.delivery.rollout_fleet', 'hosts') }}"
  connection: local
  gather_facts: false
  strategy: "{{ lookup('progressive.delivery.rollout_fleet', 'strategy') }}"
  tasks:
    - name: Abort the open releases that should not stay open
      ansible.builtin.import_role:
        name: progressive.delivery.rollout
        tasks_from: watchdog

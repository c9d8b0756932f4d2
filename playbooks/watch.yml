---
- name: Follow the release without writing
  hosts: "{{ query('progressive.delivery.rollout_fleet', 'hosts') }}"
  connection: local
  gather_facts: false
  strategy: "{{ lookup('progressive.delivery.rollout_fleet', 'strategy') }}"
  tasks:
    - name: Follow the release without writing
      ansible.builtin.import_role:
        name: progressive.delivery.rollout
        tasks_from: watch

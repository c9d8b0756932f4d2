---
- name: Hold the open release where it is
  hosts: "{{ query('progressive.delivery.rollout_fleet', 'hosts') }}"
  connection: local
  gather_facts: false
  strategy: "{{ lookup('progressive.delivery.rollout_fleet', 'strategy') }}"
  tasks:
    - name: Hold the open release where it is
      ansible.builtin.import_role:
        name: progressive.delivery.rollout
        tasks_from: pause

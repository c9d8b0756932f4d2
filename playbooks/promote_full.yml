---
- name: Promote without the remaining steps and checks
  hosts: "{{ query('progressive.delivery.rollout_fleet', 'hosts') }}"
  serial: "{{ query('progressive.delivery.rollout_fleet', 'waves') }}"
  connection: local
  gather_facts: false
  strategy: "{{ lookup('progressive.delivery.rollout_fleet', 'strategy') }}"
  tasks:
    - name: Start no wave after a failure
      ansible.builtin.import_tasks: tasks/stop_after_failure.yml

    - name: Promote without the remaining steps and checks
      ansible.builtin.import_role:
        name: progressive.delivery.rollout
        tasks_from: promote_full

---
- name: Take an application over from another controller
  hosts: "{{ query('progressive.delivery.rollout_fleet', 'hosts') }}"
  connection: local
  gather_facts: false
  strategy: "{{ lookup('progressive.delivery.rollout_fleet', 'strategy') }}"
  tasks:
    - name: Take an application over from another controller
      ansible.builtin.import_role:
        name: progressive.delivery.rollout
        tasks_from: adopt

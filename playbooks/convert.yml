---
- name: Convert an Argo Rollout, a Flagger Canary or a Kruise Rollout
  hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - name: Convert an Argo Rollout, a Flagger Canary or a Kruise Rollout
      ansible.builtin.import_role:
        name: progressive.delivery.rollout
        tasks_from: convert

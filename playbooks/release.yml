---
- name: Release a new version, or resume the open release
  hosts: "{{ rollout_hosts | default('localhost', true) }}"
  connection: local
  gather_facts: false
  strategy: free  # noqa: run-once[play]
  tasks:
    - name: Release a new version, or resume the open release
      ansible.builtin.import_role:
        name: progressive.delivery.rollout
        tasks_from: release

---
# A playbook, for a chart that also holds the route. An upgrade during the release would conflict with its weights.
# Afterwards the workload already has the new template, so Helm records the version and no pod is replaced.
- name: Release, then tell Helm
  hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - name: Release
      ansible.builtin.import_role:
        name: progressive.delivery.rollout

    # Also when nothing changed: an earlier run may have been killed between the two tasks.
    - name: Bring Helm up to date
      ansible.builtin.include_tasks: helm_upgrade.yml
      when: rollout_result.phase in ['promoted', 'unchanged'] and not ansible_check_mode
      vars:
        helm_images: "{{ rollout_result.stable.images }}"

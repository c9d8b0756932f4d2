---
# The workflow's first job. It ends at the gate, and its artifact rollout_results carries the release's id onward.
- name: Release as far as the gate
  ansible.builtin.import_playbook: progressive.delivery.release
  vars:
    rollout_steps: "{{ [{'weight': gate_weight, 'pause': 'approve'}] + later_weights | default('') | regex_findall('[^,\\s]+') }}"
    # workflow_abort.yml finds the release by these first words if this job is cancelled.
    rollout_reason: "AWX workflow {{ awx_workflow_job_id }}, launched by {{ awx_user_name | default('a schedule') }}. {{ note | default('') }}"

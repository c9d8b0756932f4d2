---
# After the approval. With the id, it cannot approve another release that has taken this one's place meanwhile.
- name: Pass the gate and go on to the promotion
  ansible.builtin.import_playbook: progressive.delivery.release
  vars:
    rollout_id: "{{ rollout_results[0].id }}"
    rollout_approve: "{{ rollout_results[0].step }}"
    rollout_reason: "Approved in AWX workflow {{ awx_workflow_job_id }}."
  when: rollout_results[0].phase == 'waiting'

---
- name: abort | Make the workload whole at the old version
  progressive.delivery.batch_partition:
    state: reverted

- name: abort | Hand back
  ansible.builtin.import_tasks: hand_back.yml

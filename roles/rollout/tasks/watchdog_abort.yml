---
- name: watchdog_abort | Keep one release's trouble from stopping the others
  block:
    - name: watchdog_abort | Abort
      ansible.builtin.import_tasks: abort.yml
      vars:
        __rollout_workload: "{{ __rollout_doomed.workload }}"
        __rollout_id: "{{ __rollout_doomed.id }}"
  rescue:
    - name: watchdog_abort | Remember it
      ansible.builtin.set_fact:
        __rollout_problems: "{{ __rollout_problems + [__rollout_doomed.workload ~ ' was not cleaned up.'] }}"

---
- name: watchdog_abort | Keep one release's trouble from stopping the others
  block:
    - name: watchdog_abort | Abort the release in __rollout_doomed, or roll it back
      ansible.builtin.import_tasks: run.yml
      vars:
        __rollout_command: "{{ __rollout_doomed.command | default('abort') }}"
        __rollout_named: "{{ __rollout_doomed }}"
  rescue:
    - name: watchdog_abort | Remember it
      ansible.builtin.set_fact:
        __rollout_problems: "{{ __rollout_problems + [__rollout_doomed.name ~ ' was not cleaned up.'] }}"

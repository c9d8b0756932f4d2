---
# A whole run. The first module reads the rollout_* variables, and says which steps remain and what follows them.
# Every later task names the release in `target`, and takes only the connection from the variables.
- name: run | Run
  module_defaults:  # not the play's, which may name another workload
    group/progressive.delivery.k8s: {}
  block:
    - name: run | Plan, check and claim the release
      progressive.delivery.rollout_begin:
        target: "{{ __rollout_named }}"
        command: "{{ __rollout_command }}"
      register: __rollout_plan

    - name: run | Run the hooks of a release that starts
      ansible.builtin.include_tasks: start.yml
      when: __rollout_plan.then == 'prepare' or (__rollout_plan.started and 'notify' in __rollout_plan.hooks)

    - name: run | Follow the plan
      block:
        - name: run | Take the steps
          ansible.builtin.include_role:
            name: progressive.delivery.rollout_step
            tasks_from: "{{ rollout_step.tasks_from }}"
          loop: "{{ __rollout_plan.steps }}"
          loop_control:
            loop_var: rollout_step
            label: "step {{ rollout_step.name }}"

        - name: run | Promote or abort
          ansible.builtin.include_role:
            name: progressive.delivery.rollout_finish
            tasks_from: "{{ 'soak' if __rollout_plan.soaks else __rollout_plan.then }}"
          when: __rollout_plan.then in ('promote', 'abort', 'soak')
      rescue:
        - name: run | Remember the failure
          ansible.builtin.set_fact:
            __rollout_plan: "{{ __rollout_plan_and_error }}"

        - name: run | Go back after the failure
          ansible.builtin.include_role:
            name: progressive.delivery.rollout_finish
            tasks_from: failure
          when: __rollout_plan.then != 'abort'
  rescue:
    - name: run | Remember what stopped the run
      ansible.builtin.set_fact:
        __rollout_plan: "{{ __rollout_plan_and_error }}"

- name: run | Conclude
  ansible.builtin.import_tasks: conclude.yml

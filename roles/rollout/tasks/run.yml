---
# A whole run. The first module says which steps remain and what follows them.
- name: run | Run
  module_defaults:
    group/progressive.delivery.k8s: "{{ __rollout_target }}"
  block:
    - name: run | Plan, check and claim the release
      progressive.delivery.rollout_begin:
        command: "{{ __rollout_command }}"
        id: "{{ __rollout_id }}"
        image: "{{ rollout_image }}"
        patch: "{{ rollout_patch }}"
        src: "{{ rollout_src }}"
        definition: "{{ rollout_definition }}"
        strategy: "{{ rollout_strategy }}"
        isolation: "{{ rollout_isolation }}"
        services: "{{ rollout_services }}"
        routes: "{{ rollout_routes }}"
        steps: "{{ rollout_steps }}"
        pause: "{{ rollout_pause }}"
        checks: "{{ rollout_checks }}"
        providers: "{{ rollout_providers }}"
        hooks: "{{ rollout_hooks }}"
        settle: "{{ rollout_settle }}"
        on_failure: "{{ rollout_on_failure }}"
        until_step: "{{ rollout_until_step }}"
        approve: "{{ rollout_approve }}"
        supersede: "{{ rollout_supersede }}"
        abort_steps: "{{ rollout_abort_steps }}"
        tolerance: "{{ rollout_tolerance }}"
        primary: "{{ rollout_primary }}"
        deadline: "{{ rollout_deadline }}"
        ignore: "{{ rollout_ignore }}"
        report: "{{ rollout_report }}"
      register: __rollout_plan

    - name: run | Tell of the start
      ansible.builtin.include_tasks: notify.yml
      vars:
        rollout_event: start
        rollout_result: "{{ __rollout_plan.release }}"
      when: __rollout_plan.started and 'notify' in __rollout_plan.hooks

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
            tasks_from: "{{ __rollout_plan.then }}"
          when: __rollout_plan.then in ('promote', 'abort')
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

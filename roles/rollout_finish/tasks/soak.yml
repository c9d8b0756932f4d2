---
- name: soak | Promote
  ansible.builtin.include_tasks: promote.yml
  when: __rollout_plan.then == 'promote'  # else an earlier run did

- name: soak | Go on checking, and open a rollback if a check fails
  progressive.delivery.rollout_check:
    target: "{{ __rollout_plan.target }}"
    providers: "{{ rollout_providers }}"
    soaking: true
  register: __rollout_finish_soak

- name: soak | Roll back
  when: __rollout_finish_soak.rolls_back
  block:
    - name: soak | Show the apply hook the version to go back to
      ansible.builtin.set_fact:
        __rollout_plan: "{{ __rollout_plan | combine({'release': __rollout_finish_soak.release}) }}"  # noqa: var-naming[no-role-prefix]

    - name: soak | Promote that version
      ansible.builtin.include_tasks: promote.yml

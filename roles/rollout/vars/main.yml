---
# The target as the user named it. Once a run has begun, its tasks pass the one in its plan.
__rollout_named:
  namespace: "{{ rollout_namespace }}"
  name: "{{ rollout_workload }}"
  id: "{{ rollout_id }}"

# Of a failed task, only this goes on to the record: the rest of a hook's result may be large or secret.
# The role's own tasks leave their message in memory, under the key.
__rollout_error:
  msg: "{{ ansible_failed_result.msg | default('') }}"
  reason: "{{ ansible_failed_result.reason | default('') if 'refused' in ansible_failed_result else '' }}"
  refused: "{{ ansible_failed_result.refused | default(false) }}"
  key: "{{ ansible_failed_result.key | default('') if 'refused' in ansible_failed_result else '' }}"

# Errors are kept in the plan, so that the next run on this host starts with none.
__rollout_plan_and_error: "{{ __rollout_plan | combine({'errors': [__rollout_error]}, list_merge='append') }}"

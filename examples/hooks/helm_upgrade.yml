---
# apply: let Helm roll the workload. For a chart that does not hold the route; otherwise see helm_after_release.yml.
# Variables: helm_release, helm_chart, and helm_container, whose image the chart takes from the value `image`.
- name: Upgrade the Helm release
  ansible.builtin.command:
    argv:
      - helm
      - upgrade
      - "{{ helm_release }}"
      - "{{ helm_chart }}"
      - --namespace={{ rollout_result.namespace }}
      - --reuse-values
      - --set-literal=image={{ (helm_images | default(rollout_result.canary.images))[helm_container] }}
    chdir: "{{ lookup('ansible.builtin.env', 'PWD') or omit }}"  # a local task starts in its playbook's folder
  changed_when: true

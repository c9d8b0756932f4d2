---
# apply: commit the new images, and let Argo CD or Flux roll the workload. The release waits until they have.
# Variables: gitops_repository, gitops_file, and optionally gitops_branch.
- name: Make a place for the clone
  ansible.builtin.tempfile:
    state: directory
  register: gitops_clone

- name: Commit the new images
  block:
    - name: Clone the repository
      ansible.builtin.git:
        repo: "{{ gitops_repository }}"
        version: "{{ gitops_branch | default('main') }}"
        dest: "{{ gitops_clone.path }}"

    - name: Replace each image
      ansible.builtin.replace:
        path: "{{ gitops_clone.path }}/{{ gitops_file }}"
        regexp: (?<![\w./-]){{ rollout_result.stable.images[item.key] | default(item.value) | regex_escape }}(?![\w.@-])
        replace: "{{ item.value }}"
      loop: "{{ rollout_result.canary.images | dict2items }}"
      register: gitops_edit

    - name: Make sure that the file names them
      ansible.builtin.command:
        argv: [grep, --quiet, --fixed-strings, --, "{{ item }}", "{{ gitops_clone.path }}/{{ gitops_file }}"]
      loop: "{{ rollout_result.canary.images.values() | list }}"
      changed_when: false

    # A rerun after a kill may find the commit made already.
    - name: Commit and push  # noqa: no-handler
      ansible.builtin.command:
        argv: "{{ ['git', '-c', 'user.name=Rollout', '-c', 'user.email=rollout@example.com'] + item }}"
        chdir: "{{ gitops_clone.path }}"
      loop:
        - [commit, --all, --message, "Promote {{ rollout_result.workload }} in release {{ rollout_result.id }}"]
        - [push, origin, HEAD]
      when: gitops_edit is changed
      changed_when: true
  always:
    - name: Remove the clone
      ansible.builtin.file:
        path: "{{ gitops_clone.path }}"
        state: absent

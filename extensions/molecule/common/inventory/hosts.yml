---
all:
  hosts:
    localhost:
      ansible_connection: local
      ansible_python_interpreter: "{{ ansible_playbook_python }}"
  vars:
    shop_image: shop:v2
    shop_pause: 1s
    # Outside the sandbox there is no such file, so no scenario can touch a real cluster.
    sandbox: "{{ lookup('ansible.builtin.file', lookup('ansible.builtin.env', 'PD_SANDBOX', default=undef())) | from_json }}"
    kubectl: kubectl --kubeconfig {{ sandbox.kubeconfig }} --namespace {{ shop_namespace }}

apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [workers.yaml, notify.yaml, alertmanager.yaml]
images:
  - name: oddwatch
    newName: oddwatch # where you pushed the image
    newTag: 0.1.0
# The map is named after its contents, so a change of settings restarts the workers one by one.
configMapGenerator:
  - name: oddwatch
    files: [oddwatch.toml]
  - name: alertmanager
    files: [alertmanager/alertmanager.yml]

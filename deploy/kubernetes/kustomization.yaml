# A base. Your overlay gives the image, the brokers and the tokens: see docs/operations.md.
# Without the last two, the pods refuse to start and say which is missing.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

labels:
  - includeSelectors: true
    pairs:
      app.kubernetes.io/name: streamal

resources:
  - statefulset.yaml
  - services.yaml
  - disruption-budget.yaml

configMapGenerator:
  - name: streamal
    literals:
      - STREAMAL_BROKERS=
      - STREAMAL_REQUIRE_BROKERS=true

secretGenerator:
  - name: streamal
    literals:
      - STREAMAL_TOKENS=

"""Needs Kubernetes' schemas, a large download, so only scripts/check-deploy runs it."""

from tests.support import ROOT


def test_the_manifests_fit_the_schemas_of_kubernetes(tool, tmp_path):
    manifests = tmp_path / "manifests.yaml"
    manifests.write_text(tool("kustomize", "build", ROOT / "deploy/kubernetes"))
    report = tool("kubernetes-validate", "--strict", manifests)
    assert report.count(" passed ") == manifests.read_text().count("\nkind: ")

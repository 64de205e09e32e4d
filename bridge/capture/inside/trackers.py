"""Keep a shortened training out of the team's MLflow server. The overlay does that for a store on this disk."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

from bridge.capture.inside.imports import ImportHooks

_ON_THIS_DISK = ("", "file", "sqlite")


def keep_mlflow_local(hooks: ImportHooks, scratch: Path) -> None:
    """A script may name its server in its code, so each client is redirected as it is made."""
    os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", MLFLOW_ALLOW_FILE_STORE="true")
    stand_in = (scratch / "mlruns").as_uri()

    def create_service(create: Any, client: Any, tracking_uri: str, *args: Any, **kwargs: Any) -> None:
        """set_experiment makes this client by itself."""
        create(client, stand_in if _is_remote(tracking_uri) else tracking_uri, *args, **kwargs)

    def create_client(
        create: Any, client: Any, tracking_uri: Any = None, registry_uri: Any = None, *args: Any, **kwargs: Any
    ) -> None:
        import mlflow

        if _is_remote(tracking_uri or mlflow.get_tracking_uri()):
            tracking_uri = registry_uri = stand_in
        elif _is_remote(registry_uri or mlflow.get_registry_uri()):
            registry_uri = tracking_uri or mlflow.get_tracking_uri()
        create(client, tracking_uri, registry_uri, *args, **kwargs)

    for name in ("MLFLOW_RUN_ID", "MLFLOW_EXPERIMENT_ID"):  # which the stand-in would not know
        os.environ.pop(name, None)
    hooks.patch("mlflow.tracking._tracking_service.client", "TrackingServiceClient", "__init__", create_service)
    hooks.patch("mlflow", "MlflowClient", "__init__", create_client)


def _is_remote(address: object) -> bool:
    return str(address).startswith("databricks") or urlparse(str(address)).scheme not in _ON_THIS_DISK

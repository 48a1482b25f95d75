"""Stands in for a kubelet: runs each pod's command as a process, probes it, and reports on it.

A pod's volumes become folders, and its address one of loopback's own. Nothing confines it.
"""

import base64
import http.client
import os
import random
import re
import ssl
import subprocess
import sys
from contextlib import closing, suppress
from datetime import UTC, datetime
from urllib.error import HTTPError

from tests.programs import REPOSITORY
from tests.rig.processes import environment


class Pod:
    def __init__(self, node, manifest):
        self.name, self.spec = manifest["metadata"]["name"], manifest["spec"]
        (self.container,) = self.spec["containers"]
        self.address = "127." + ".".join(str(random.SystemRandom().randint(1, 254)) for _ in "abc")
        self.status, self._node = None, node
        self.folder = node.folder / manifest["metadata"]["uid"]
        volumes = {volume["name"]: volume for volume in self.spec["volumes"]}
        self.mounts = {
            mount["mountPath"]: self._make(volumes[mount["name"]])
            for mount in self.container["volumeMounts"]
        }
        own = {each["name"]: self._value(each) for each in self.container["env"]}
        image = {"PATH": f"{node.folder}/bin:{os.defpath}", "TMPDIR": self.mounts["/tmp"]}
        command = self.container.get("command", ["inkgate"]) + self.container.get("args", [])
        with (self.folder / "log").open("wb") as log:
            self.process = subprocess.Popen(
                [*map(self._localise, command)],
                env=environment(**image | node.injected(self.spec) | own),
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def request(self, port, path, scheme="HTTP", body=None, headers=None):
        """Call one of the container's named ports, and return the status and the text."""
        (number,) = (p["containerPort"] for p in self.container["ports"] if p["name"] == port)
        if scheme == "HTTPS":
            trust = ssl.create_default_context(cafile=self._node.plane.folder / "ca.pem")
            trust.check_hostname = False
            connection = http.client.HTTPSConnection(self.address, number, context=trust)
        else:
            connection = http.client.HTTPConnection(self.address, number)
        with closing(connection):
            connection.request("POST" if body else "GET", path, body, headers or {})
            reply = connection.getresponse()
            return reply.status, reply.read().decode()

    def look(self):
        """The pod's phase, and whether it is ready."""
        if self.process.poll() is None:
            probes = [self.container.get(f"{k}Probe") for k in ("startup", "liveness", "readiness")]
            return "Running", all(self._passes(**p["httpGet"]) for p in probes if p)
        assert (self.process.returncode, self.spec["restartPolicy"]) == (0, "Never"), self.log
        return "Succeeded", False

    def _passes(self, port, path, scheme):
        with suppress(ConnectionError):
            return self.request(port, path, scheme)[0] == 200
        return False

    def _make(self, volume):
        claim = volume.get("persistentVolumeClaim", {}).get("claimName")
        folder = self._node.folder / claim if claim else self.folder / volume["name"]
        folder.mkdir(parents=True, exist_ok=True)
        if claim:
            self._node.get(f"persistentvolumeclaims/{claim}")
        if secret := volume.get("secret"):
            (folder / "..data").mkdir()
            for key, content in self._node.secret(secret["secretName"]).items():
                (folder / "..data" / key).write_bytes(content)
                (folder / "..data" / key).chmod(secret["defaultMode"] | 0o440)  # As fsGroup does.
                (folder / key).symlink_to(f"..data/{key}")
        if config := volume.get("configMap"):
            for key, text in self._node.get(f"configmaps/{config['name']}")["data"].items():
                (folder / key).write_text(text)
        return str(folder)

    def _value(self, variable):
        if source := variable.get("valueFrom", {}).get("secretKeyRef"):
            return self._node.secret(source["name"])[source["key"]].decode()
        return self._localise(variable["value"])

    def _localise(self, text):
        """A path that is on no volume is an error, as the image is read-only and has no data."""
        text = re.sub(r"/(var/lib|etc/inkgate)/[\w-]+", lambda path: self.mounts[path[0]], text)
        return text.replace("0.0.0.0", self.address)


class Node:
    """Runs the pods of one namespace, each time that `sync` is called."""

    def __init__(self, plane, namespace, folder):
        self.plane, self.folder, self.core = plane, folder, f"/api/v1/namespaces/{namespace}"
        self.pods, self.ended = {}, []
        command = folder / "bin/inkgate"
        command.parent.mkdir(parents=True)
        script = (REPOSITORY / "deploy/entrypoint").read_text()
        command.write_text(script.replace("/opt/inkgate", sys.prefix))
        command.chmod(0o755)

    def close(self):
        for pod in self.pods.values():
            pod.process.kill()
            pod.process.wait()

    def get(self, path):
        return self.plane.call(f"{self.core}/{path}")

    def secret(self, name):
        return {k: base64.b64decode(v) for k, v in self.get(f"secrets/{name}")["data"].items()}

    def part(self, name):
        return [pod for pod in self.pods.values() if pod.container["name"] == name]

    def injected(self, spec):
        """The variables that Kubernetes sets for the API, and unless told not to, for Services."""
        services = self.plane.call("/api/v1/namespaces/default/services")["items"]
        services += self.get("services")["items"] if spec["enableServiceLinks"] else []
        variables = {}
        for service in services:
            name = service["metadata"]["name"].upper().replace("-", "_")
            host, port = service["spec"]["clusterIP"], service["spec"]["ports"][0]["port"]
            variables[f"{name}_PORT"] = f"tcp://{host}:{port}"
            variables |= {f"{name}_SERVICE_HOST": host, f"{name}_SERVICE_PORT": str(port)}
        return variables

    def sync(self):
        wanted = {pod["metadata"]["uid"]: pod for pod in self.get("pods")["items"]}
        for uid in [uid for uid in self.pods if uid not in wanted]:
            self.pods[uid].process.terminate()
            self.pods[uid].process.wait(120)
            self.ended.append(self.pods.pop(uid))
        for uid, manifest in wanted.items():
            if uid not in self.pods:
                self.pods[uid] = Pod(self, manifest)
            if (status := self.pods[uid].look()) != self.pods[uid].status:
                self.pods[uid].status = status
                self._report(manifest["metadata"], *status)

    def _report(self, metadata, phase, is_ready):
        now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        condition = {"type": "Ready", "status": str(is_ready), "lastTransitionTime": now}
        patch = {"status": {"phase": phase, "conditions": [condition]}}
        patch["metadata"] = {"uid": metadata["uid"]}
        try:
            self.plane.call(f"{self.core}/pods/{metadata['name']}/status", patch, "PATCH")
        except HTTPError as error:
            if error.code not in (404, 409, 422):  # The pod has just been deleted or replaced.
                raise

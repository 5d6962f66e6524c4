"""An OpenID Connect provider on loopback, which signs in whomever a test names."""

import base64
import hashlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import ECKey, KeySet

CLIENT_ID, CLIENT_SECRET = "upstander", "only-for-tests"


def new_key():
    return ECKey.generate_key("P-256", {"kid": "only"})


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.issuer, self.key = f"http://127.0.0.1:{self.server_port}", new_key()
        self.grants = {}
        threading.Thread(target=self.serve_forever, args=[0.02]).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def authorise(self, address, claims, *, userinfo=None, key=None):
        """Where a browser that came to this address goes back to. With no claims, the person refused."""
        asked, code, now = dict(parse_qsl(urlsplit(address).query)), secrets.token_hex(), int(time.time())
        usual = {
            "iss": self.issuer,
            "aud": asked["client_id"],
            "nonce": asked["nonce"],
            "iat": now,
            "exp": now + 600,
        }
        token = jwt.encode({"alg": "ES256", "kid": "only"}, usual | (claims or {}), key or self.key)
        self.grants[code] = {
            "id_token": token,
            "challenge": asked["code_challenge"],
            "userinfo": userinfo or claims,
        }
        answer = {"code": code} if claims else {"error": "access_denied"}
        return f"{asked['redirect_uri']}?{urlencode(answer | {'state': asked['state']})}"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        provider = self.server
        if self.path == "/keys":
            self.answer(KeySet([provider.key]).as_dict(private=False))
        elif self.path == "/userinfo":
            self.answer(provider.grants[self.headers["Authorization"].removeprefix("Bearer ")]["userinfo"])
        else:
            endpoints = {
                f"{name}_endpoint": f"{provider.issuer}/{name}"
                for name in ("authorization", "token", "userinfo")
            }
            signing = {
                "jwks_uri": f"{provider.issuer}/keys",
                "id_token_signing_alg_values_supported": ["ES256"],
            }
            self.answer({"issuer": provider.issuer} | endpoints | signing)

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        grant = self.server.grants[form["code"]]
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).decode()
        client = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
        if (proof.rstrip("="), client) == (grant.pop("challenge", None), f"{CLIENT_ID}:{CLIENT_SECRET}"):
            self.answer({"id_token": grant["id_token"], "access_token": form["code"], "token_type": "Bearer"})
        else:
            self.answer({"error": "invalid_grant"}, 400)

    def answer(self, body, status=200):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass

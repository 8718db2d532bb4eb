"""Hosts, origins, keys and cookies. Every request goes to the test's own server on loopback."""

import httpx
import pytest

from pathwood import InvalidArgument
from pathwood_services.gateway import sign_in
from tests.servers import InlineServer
from tests.services.gateway.world import connect

KEY = "correct horse battery"
BEARER = {"Authorization": f"Bearer {KEY}"}
SHOP = "https://shop.example"


@pytest.fixture(scope="module")
def deployed_url(tmp_path_factory):
    settings = {
        "api_key": KEY,
        "allowed_hosts": "Photos.example, other.example:8443",
        "allowed_origins": f"{SHOP}:443/,http://localhost:3000",
    }
    with InlineServer(tmp_path_factory.mktemp("deployed"), ["jobs"], **settings) as server:
        yield server.url


@pytest.fixture
def deployed(deployed_url):
    with connect(deployed_url) as http:
        yield http


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:8080", "127.0.0.1:1", "[::1]:7780"])
def test_this_machine_is_known_by_its_own_names(http, host):
    assert http.get("/v1/jobs", headers={"Host": host}).status_code == 200


@pytest.mark.parametrize(
    "host",
    ["site.example", "localhost.example", "127.0.0.1.example", "192.0.2.1", "a@localhost", ""],
)
@pytest.mark.parametrize("path", ["/", "/openapi.json", "/v1/jobs"])
def test_a_foreign_host_is_refused(http, host, path):
    response = http.get(path, headers={"Host": host})
    assert (response.status_code, "PATHWOOD_ALLOWED_HOSTS" in response.text) == (403, True)


@pytest.mark.parametrize("origin", ["https://site.example", "http://127.0.0.1:1", "null", ""])
def test_another_sites_request_changes_nothing(http, client, name, origin):
    body = {"collection": name, "dimensions": 2}
    response = http.post("/v1/collections", json=body, headers={"Origin": origin})
    assert (response.status_code, response.json()["error"]["reason"]) == (403, "FORBIDDEN")
    assert "access-control-allow-origin" not in response.headers
    own = {"Origin": str(http.base_url).rstrip("/")}
    assert http.post("/v1/collections", json=body, headers=own).status_code == 200


@pytest.mark.parametrize("site", ["cross-site", "same-site"])
def test_another_site_can_link_to_the_page_and_embed_nothing(http, site):
    def status(path, destination):
        headers = {"Sec-Fetch-Site": site, "Sec-Fetch-Dest": destination}
        return http.get(path, headers=headers).status_code

    assert status("/v1/collections/a/image?id=b", "image") == 403
    assert status("/v1/jobs", "document") == status("/", "iframe") == 403
    assert status("/", "document") == http.get("/").status_code


@pytest.mark.parametrize("path", ["/", "/openapi.json", "/v1/jobs", "/v1/nothing"])
def test_every_reply_has_the_strict_headers(http, path):
    headers = http.get(path).headers
    policy = headers["content-security-policy"]
    assert policy.startswith("default-src 'none'; script-src 'self';")
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    assert headers["x-content-type-options"] == "nosniff"
    assert headers["cross-origin-resource-policy"] == "same-origin"


def test_listed_hosts_and_origins_are_let_in(deployed):
    def asked(**headers):
        return deployed.get("/v1/jobs", headers=BEARER | headers)

    assert asked(Host="photos.example", Origin="https://photos.example").status_code == 200
    assert asked(Host="other.example").status_code == 200
    assert asked(Host="third.example").status_code == 403
    assert asked(Origin=SHOP).headers["access-control-allow-origin"] == SHOP
    assert asked(Origin="http://shop.example").status_code == 403

    question = {
        "Access-Control-Request-Method": "DELETE",
        "Access-Control-Request-Headers": "authorization, content-type",
    }
    allowed = deployed.options("/v1/jobs", headers=question | {"Origin": SHOP})
    assert (allowed.status_code, allowed.headers["access-control-allow-origin"]) == (200, SHOP)
    assert "access-control-allow-credentials" not in allowed.headers


@pytest.mark.parametrize(
    "setting", [{"allowed_hosts": "*"}, {"allowed_origins": "shop.example"}], ids=str
)
def test_an_entry_that_could_never_match_stops_the_start(tmp_path, setting):
    with InlineServer(tmp_path, [], **setting) as server, pytest.raises(InvalidArgument) as error:
        _ = server.url
    assert f"PATHWOOD_{next(iter(setting)).upper()}" in str(error.value)


def test_only_calls_need_the_key(deployed):
    assert deployed.get("/openapi.json").json()["openapi"] == "3.1.0"
    assert deployed.get("/healthz").status_code == 200
    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "ő".encode()}):
        refused = deployed.get("/v1/jobs", headers=headers)
        assert (refused.status_code, refused.headers["www-authenticate"]) == (401, "Bearer")
        assert deployed.post(sign_in.PATH, headers=headers).status_code == 401


def test_a_cookie_stands_for_the_key_until_signing_out(deployed):
    cookie = deployed.post(sign_in.PATH, headers=BEARER).headers["set-cookie"]
    assert {"HttpOnly", "SameSite=strict", "Path=/v1"} <= set(cookie.split("; "))
    assert "horse" not in cookie
    assert deployed.get("/v1/jobs").status_code == 200
    assert deployed.post(sign_in.PATH).status_code == 401
    deployed.delete(sign_in.PATH)
    assert deployed.get("/v1/jobs").status_code == 401


def test_a_cookie_given_over_tls_stays_on_it(deployed):
    proxied = BEARER | {"Host": "photos.example", "Origin": "https://photos.example"}
    assert "Secure" in deployed.post(sign_in.PATH, headers=proxied).headers["set-cookie"]


def test_an_expired_or_altered_cookie_is_refused(deployed, monkeypatch):
    monkeypatch.setattr(sign_in, "_LASTS_SECONDS", -1)
    [(name, token)] = deployed.post(sign_in.PATH, headers=BEARER).cookies.items()
    for value in (token, f"9{token}", "", "a.b"):
        deployed.cookies = httpx.Cookies({name: value})
        assert deployed.get("/v1/jobs").status_code == 401

"""Server certificates are always verified; a client certificate stays with its source."""

import shutil
import ssl
import time
from pathlib import Path

from harness import Authority, wait_until

from .endpoints import redirect
from .checks import assert_failure


def common_name(request):
    certificate = request.client_certificate
    return certificate and certificate["subject"][0][0][1]


def test_trust_belongs_to_the_source_not_the_connection(make_source, make_origin, authority,
                                                        server_tmp):
    secure = make_origin(authority.server_context())
    url = secure.url + "/{id}"
    assert make_source(url, ca_file=authority.ca_file).refresh("a").status == "fresh"
    assert_failure(make_source(url, name="system").refresh("a"), "certificate")
    stranger = make_source(url, name="stranger", ca_file=Authority(server_tmp).ca_file)
    assert_failure(stranger.refresh("a"), "certificate")
    assert secure.count() == 1


def test_the_certificate_must_name_the_host(make_source, make_origin, authority):
    secure = make_origin(authority.server_context(alt_names="DNS:elsewhere.test"))
    api = make_source(secure.url + "/{id}", ca_file=authority.ca_file)
    assert_failure(api.refresh("a"), "certificate")
    assert secure.count() == 0


def test_an_unreadable_ca_file_is_named(make_source, make_origin, authority, server_tmp):
    secure = make_origin(authority.server_context())
    api = make_source(secure.url + "/{id}", ca_file=str(server_tmp / "absent.pem"))
    assert_failure(api.refresh("a"), "absent.pem")


def test_each_source_presents_its_own_certificate_or_none(make_source, make_origin, authority):
    secure = make_origin(authority.server_context(require_client=True))
    url = secure.url + "/{id}"
    for name in ("one", "two"):
        certificate, key = authority.issue(name)
        api = make_source(url, name=name, ca_file=authority.ca_file, client_cert=certificate,
                          client_key=key)
        assert api.refresh("a").status == "fresh"
    assert_failure(make_source(url, name="none", ca_file=authority.ca_file).refresh("a"))
    assert list(map(common_name, secure.requests())) == ["one", "two"]


def test_a_listed_host_is_shown_no_client_certificate(make_source, make_origin, authority):
    secure = make_origin(authority.server_context(require_client=True))
    context = authority.server_context(require_client=True)
    context.verify_mode = ssl.CERT_OPTIONAL
    other = make_origin(context)
    secure.route("*", redirect(other.url + "/file"))
    certificate, key = authority.issue("client")
    api = make_source(secure.url + "/{id}", ca_file=authority.ca_file, client_cert=certificate,
                      client_key=key, redirect_hosts=["127.0.0.1"])
    assert api.refresh("a").status == "fresh"
    assert list(map(common_name, other.requests())) == [None]


def test_a_corrected_ca_file_is_read_again(make_source, make_origin, authority, server_tmp):
    secure = make_origin(authority.server_context())
    ca_file = Authority(server_tmp).ca_file
    api = make_source(secure.url + "/{id}", ca_file=ca_file)
    assert_failure(api.refresh("a"), "certificate")
    shutil.copyfile(authority.ca_file, ca_file)
    assert api.refresh("b").status == "fresh"


def test_so_is_a_large_one_although_it_is_cached(make_source, make_origin, authority, server_tmp):
    secure = make_origin(authority.server_context())
    ca_file, right_file = (Path(Authority(server_tmp).ca_file) for _ in range(2))
    right = Path(authority.ca_file).read_text() * 100
    right_file.write_text(right)
    ca_file.write_text(ca_file.read_text() * 100)
    wait_until(lambda: time.time() > ca_file.stat().st_ctime + 4, "the files to be old enough")
    other = make_source(secure.url + "/{id}", name="other", ca_file=str(right_file))
    assert other.refresh("a").status == "fresh"
    api = make_source(secure.url + "/{id}", ca_file=str(ca_file))
    assert_failure(api.refresh("a"), "certificate")
    ca_file.write_text(right)
    assert api.refresh("b").status == "fresh"

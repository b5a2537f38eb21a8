"""Replies that several test files script, and the options that go with them."""

from harness import Json, Response

BATCH = {"batch_size": 100, "batch_items": "$.items[*]", "batch_id": "$.id"}


def redirect(location, status=302):
    return Response(status=status, headers={"Location": location})


def ids_in(request):
    return request.query["ids"].split(",")


def items(request):
    """A batch endpoint that knows every id."""
    return {"items": [{"id": id, "n": request.number} for id in ids_in(request)]}


def page_number(request):
    return int(request.query.get("page", 1))


def pages(count):
    """A list of `count` pages, in which page n is [10n, 10n + 1]."""
    def reply(request):
        number = page_number(request)
        link = f'<{request.path}?page={number + 1}>; rel="next"' if number < count else None
        return Json([10 * number, 10 * number + 1], headers={"Link": link})
    return reply


def whole_list(count):
    return [10 * number + offset for number in range(1, count + 1) for offset in (0, 1)]


def padding_headers(lines=20, size=10_240):
    return {f"X-{number}": "x" * size for number in range(lines)}

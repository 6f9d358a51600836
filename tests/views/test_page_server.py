from itertools import count

from gateway.web.server import FindingsCache


async def test_findings_are_kept_until_an_import_lengthens_the_history():
    searches = count(1)
    cache = FindingsCache(lambda section: {"search": next(searches)})
    for start, search in ((100, 1), (100, 1), (150, 1), (50, 2)):
        cache.note_start(start)
        assert await cache.take("habits") == {"search": search}

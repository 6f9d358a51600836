"""The routes of topics that describe other topics."""

from collections.abc import Callable, Iterable

from gateway.ingest.discovery.catalogue import Claim, DescriptionCatalogue, Keys, entity_subject
from gateway.ingest.discovery.home_assistant import EntityConfigs
from gateway.ingest.discovery.statestream import attribute_description
from gateway.ingest.discovery.zigbee2mqtt import device_list_claims
from gateway.ingest.payloads import MAX_DEVICE_LIST, decode
from gateway.ingest.profile import TopicMatch
from gateway.sensors.problems import SkippedError


class DescribingRoute:
    """Puts a topic's claims in the catalogue. An empty message takes them out again."""

    def __init__(
        self,
        match: TopicMatch,
        catalogue: DescriptionCatalogue,
        configs: EntityConfigs,
        on_change: Callable[[str, set[Keys], float], None],
    ) -> None:
        self._match, self._catalogue, self._configs, self._on_change = match, catalogue, configs, on_change
        self._last: int | None = None

    def follow(self, payload: bytes, retained: bool, now: float) -> None:
        # Statestream repeats every attribute with each state, and a bridge its list with each small change.
        if hash(payload) == self._last:
            raise SkippedError("a description that is known already")
        for source, claims in self._claims(payload).items():
            # A replay's descriptions are of the replay's topics.
            moved = (claim._replace(subject=self._match.prefix + claim.subject) for claim in claims)
            changed = self._catalogue.replace(source, moved if self._match.prefix else claims)
            for subject in sorted(changed):
                self._on_change(subject, changed[subject], now)
        self._last = hash(payload)

    def _claims(self, payload: bytes) -> dict[str, Iterable[Claim]]:
        topic, carries, groups = self._match.topic, self._match.layout.carries, self._match.groups
        if not payload:
            self._configs.forget(topic)
            return {topic: []}
        if carries == "device_list":
            return {topic: device_list_claims(groups["base"], decode(payload, MAX_DEVICE_LIST))}
        if carries == "discovery":
            return dict(self._configs.read(topic, groups["component"], decode(payload), len(payload)))
        description = attribute_description(groups["attribute"], decode(payload))
        subject = entity_subject(f"{groups['domain']}.{groups['entity']}")
        return {topic: [Claim(subject, (), description)] if description else []}

"""`items`: what the window holds, the commonest first."""

from gateway.api.declaration import WindowParams
from gateway.api.mining import ItemRow, ItemsReply
from gateway.mining.budget import Budget
from gateway.queries.data import QueryData


def answer(params: WindowParams, data: QueryData, budget: Budget) -> ItemsReply:
    view = data.view(params)
    ids = view.present()
    present = zip(view.counts[ids].tolist(), map(view.items.__getitem__, ids.tolist()), strict=True)
    rows: list[ItemRow] = [
        {"name": item.name, "count": count, "attributes": dict(item.attributes)}
        for count, item in sorted(present, key=lambda pair: (-pair[0], pair[1].name))
    ]
    return {"window": view.span(), "items": rows}

"""`automation`: a habit or rule, written for Home Assistant."""

from gateway.api.findings import RulesParams
from gateway.api.habits import AutomationParams, AutomationReply
from gateway.findings.automation import for_habit, for_rule
from gateway.findings.habits import HabitSearch
from gateway.findings.habits.sentences import sentence
from gateway.mining.budget import Budget
from gateway.queries import rules
from gateway.queries.data import QueryData
from gateway.queries.habits import no_such


def answer(params: AutomationParams, data: QueryData, budget: Budget) -> AutomationReply:
    write = _of_rule if params.id.startswith("r-") else _of_habit
    return AutomationReply(id=params.id, yaml=write(params, data, budget))


def _of_habit(params: AutomationParams, data: QueryData, budget: Budget) -> str:
    habit = HabitSearch(data.history, data.calendar, *data.period(params), budget).find(params.id)
    if habit is None:
        raise no_such(params.id, budget)
    return for_habit(habit).as_yaml(params.id, sentence(habit))


def _of_rule(params: AutomationParams, data: QueryData, budget: Budget) -> str:
    asked = RulesParams(id=params.id, since=params.since, until=params.until)
    found = rules.answer(asked, data, budget)["rules"]
    if not found:
        raise no_such(params.id, budget)
    view = data.view(asked)
    ids = view.ids_by_name()
    *conditions, outcome = (view.items[ids[name]] for name in (*found[0]["if"], *found[0]["then"]))
    return for_rule(conditions, outcome, data.history.sensors).as_yaml(params.id, found[0]["sentence"])

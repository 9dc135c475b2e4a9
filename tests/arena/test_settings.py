"""What the settings and simulated agents of all tasks have in common."""

import json

import pytest

from arena.options import task_settings
from tasks.catalog import all_tasks, built_in
from tasks.errors import InputError

TASKS = list(all_tasks().values())
LISTS = [
    (task.name, key)
    for task in TASKS
    for key, field in task.settings.model_fields.items()
    if isinstance(field.default, list | tuple)
]


@pytest.mark.parametrize(("task", "key"), LISTS)
def test_a_list_can_be_given_as_its_default_is_shown(task, key):
    settings = built_in(task).settings
    assert settings(**{key: json.dumps(settings.model_fields[key].default)}) == settings()


def test_one_count_in_brackets_plants_just_that_many():
    settings = built_in("council").settings
    assert settings(planted="[2]").planted == (2,)
    assert settings(planted="2").planted == (1, 2)


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.name)
def test_descriptions_are_phrases(task):
    settings = [field.description for field in task.settings.model_fields.values()]
    for phrase in (*settings, *(policy.summary for policy in task.policies.values())):
        assert not phrase[0].isupper() or phrase.split()[0].isupper()
        assert not phrase.endswith(".")


@pytest.mark.parametrize(("axes", "named"), [("sideways", "axes"), ("pc200", "fit_sentences")])
def test_a_bad_axis_is_blamed_on_a_setting(axes, named):
    with pytest.raises(InputError, match=f"for {named} among the settings of neurofeedback"):
        task_settings([built_in("neurofeedback")], {"axes": axes})

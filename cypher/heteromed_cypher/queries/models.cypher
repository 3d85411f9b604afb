// Which model answers, and what it was made from
// Each model's data and settings, whether it is active or stale, and what differs from the one before it.
// :param {top: 10}
MATCH (meta:Meta), (model:Model) WHERE model.train_revision IS NOT NULL AND NOT EXISTS { (:Leftover {model: model.number}) }
WITH meta, model ORDER BY model.number DESC LIMIT toInteger($top)
WITH meta, model, COLLECT {
  MATCH (earlier:Model {task: model.task}) WHERE earlier.number < model.number RETURN earlier ORDER BY earlier.number DESC
}[0] AS before
RETURN model.name AS name, model.task AS task, model.active AS active,
  model.train_revision <> meta.train_revision OR model.validation_revision <> meta.validation_revision AS stale,
  left(toString(model.created), 16) AS created, model.facts AS made_from, before.name AS before,
  [fact IN model.facts WHERE NOT fact IN before.facts] AS now, [fact IN before.facts WHERE NOT fact IN model.facts] AS was

// Why this diagnosis
// Splits a stay's score for one diagnosis into a baseline and one term for each finding. They add up to the score.
// :param {stay: "142345", diagnosis: "diag:icd9cm:428.0"}
MATCH (meta:Meta)
MATCH (model:Model {name: meta.diagnosis_model})
MATCH (:Stay {id: $stay})-[link]->(finding:Concept)
WHERE model.within IS NULL OR link.hour <= model.within
WITH model, finding, link.priority = 1 AS leads
WITH model, finding, leads, model["weight_" + finding.kind] AS weight
WHERE weight IS NOT NULL AND finding[model.property] IS NOT NULL
WITH model, weight, finding.kind AS kind, collect({
  finding: finding,
  vector: coalesce(CASE WHEN leads THEN finding[model.lead_property] END, finding[model.property])
}) AS ofKind
UNWIND ofKind AS term
WITH model, collect(term {.*, weight: weight / CASE model.pooling WHEN "mean" THEN size(ofKind) ELSE 1 END}) AS terms
WITH model, terms, model.offset AS offset
WITH model, terms, offset, [i IN range(0, size(offset) - 1) |
  reduce(sum = offset[i], term IN terms | sum + term.weight * term.vector[i])
] AS sums
MATCH (diagnosis:Concept {id: $diagnosis})
WITH terms, offset, diagnosis[model.padded_property] AS vector,
  [i IN range(0, size(sums) - 1) WHERE sums[i] > 0 OR NOT model.relu] AS open
WHERE vector IS NOT NULL
UNWIND terms + {weight: 1.0, vector: offset, bias: vector[size(offset)]} AS term
RETURN coalesce(term.finding.kind, "baseline") AS kind, term.finding.code AS code,
  coalesce(term.finding.name, "Before any finding") AS name,
  coalesce(term.bias, 0.0) + term.weight * reduce(sum = 0.0, i IN open | sum + term.vector[i] * vector[i]) AS contribution
ORDER BY kind = "baseline" DESC, contribution DESC, code

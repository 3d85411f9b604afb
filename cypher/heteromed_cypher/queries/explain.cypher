// Why this diagnosis, and not that one
// Splits a stay's score for a diagnosis into a baseline and one term for each finding, which add up to the score.
// `stays` counts the training stays that have both. With `versus`, the terms add up to the lead over that diagnosis.
// Findings named in `without` are left out.
// :param {stay: "142345", diagnosis: "428.0", versus: null, without: []}
MATCH (meta:Meta)
MATCH (model:Model {name: meta.diagnosis_model})
MATCH (:Stay {id: $stay})-[link]->(finding:Concept)
WHERE (model.within IS NULL OR link.hour <= model.within)
  AND none(text IN $without WHERE finding.id = text OR toLower(trim(text)) IN [toLower(finding.code), toLower(finding.name)])
WITH model, finding, link.priority = 1 AS leads
WITH model, finding, leads, model["weight_" + finding.kind] AS weight
WHERE weight IS NOT NULL AND finding[model.property] IS NOT NULL
WITH model, weight, finding.kind AS kind, collect({
  finding: finding, row: finding[model.row_property],
  vector: coalesce(CASE WHEN leads THEN finding[model.lead_property] END, finding[model.property])
}) AS ofKind
UNWIND ofKind AS term
WITH model, collect(term {.*, weight: weight / CASE model.pooling WHEN "mean" THEN size(ofKind) ELSE 1 END}) AS terms
WITH model, terms, model.offset AS offset
WITH model, terms, offset, [i IN range(0, size(offset) - 1) |
  reduce(sum = offset[i], term IN terms | sum + term.weight * term.vector[i])
] AS sums
WITH model, terms, offset, [i IN range(0, size(sums) - 1) WHERE sums[i] > 0 OR NOT model.relu] AS open,
  [text IN [$diagnosis, $versus] WHERE text IS NOT NULL] AS texts, [term IN terms | term.row] AS wanted
CALL (model, texts, wanted) {
  UNWIND texts AS text
  CALL (model, text) {
    MATCH (diagnosis:Diagnosis|Group) WHERE diagnosis.id = text OR toLower(trim(text)) IN [toLower(diagnosis.code), toLower(diagnosis.name)]
    WITH diagnosis WHERE diagnosis[model.stays_property] IS NOT NULL
    RETURN diagnosis ORDER BY diagnosis[model.stays_property] DESC, diagnosis.id LIMIT 1
  }
  WITH diagnosis, diagnosis[model.with_property] AS rows, diagnosis[model.shared_property] AS shared
  RETURN collect({
    vector: diagnosis[model.padded_property], stays: diagnosis[model.stays_property],
    support: [i IN range(0, size(rows) - 1) WHERE rows[i] IN wanted | {row: rows[i], stays: shared[i]}]
  }) AS sides
}
WITH terms, offset, open, sides, texts, sides[0].vector AS one, sides[1].vector AS other WHERE size(sides) = size(texts)
WITH terms, offset, open, sides, [i IN range(0, size(offset)) | one[i] - coalesce(other[i], 0.0)] AS vector
UNWIND terms + {weight: 1.0, vector: offset, bias: vector[size(offset)]} AS term
WITH term, open, vector, [side IN sides |
  CASE WHEN term.row IS NULL THEN side.stays ELSE coalesce([it IN side.support WHERE it.row = term.row][0].stays, 0) END
] AS stays
RETURN coalesce(term.finding.kind, "baseline") AS kind, term.finding.code AS code,
  coalesce(term.finding.name, "Before any finding") AS name,
  coalesce(term.bias, 0.0) + term.weight * reduce(sum = 0.0, i IN open | sum + term.vector[i] * vector[i]) AS contribution,
  stays[0] AS stays, stays[1] AS versus_stays
ORDER BY kind = "baseline" DESC, contribution DESC, code

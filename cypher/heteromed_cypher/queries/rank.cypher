// Likeliest diagnoses for a stay
// Scores every diagnosis against the stay's findings, with the chance that the stay carries each code.
// :param {stay: "142345", top: 10}
MATCH (meta:Meta)
MATCH (model:Model {name: meta.diagnosis_model})
MATCH (:Stay {id: $stay})-[link]->(finding:Concept)
WHERE model.within IS NULL OR link.hour <= model.within
WITH model, finding, link.priority = 1 AS leads
WITH model, finding, leads, model["weight_" + finding.kind] AS weight
WHERE weight IS NOT NULL AND finding[model.property] IS NOT NULL
WITH model, weight, finding.kind AS kind, collect({
  vector: coalesce(CASE WHEN leads THEN finding[model.lead_property] END, finding[model.property])
}) AS ofKind
UNWIND ofKind AS term
WITH model, collect(term {.*, weight: weight / CASE model.pooling WHEN "mean" THEN size(ofKind) ELSE 1 END}) AS terms
WITH model, terms, model.offset AS offset
WITH model, terms, offset, [i IN range(0, size(offset) - 1) |
  reduce(sum = offset[i], term IN terms | sum + term.weight * term.vector[i])
] AS sums
WITH model, CASE WHEN model.relu THEN [x IN sums | CASE WHEN x > 0 THEN x ELSE 0.0 END] ELSE sums END + [1.0, 0.0] AS stay
// Diagnosis vectors end in their bias and a filler that evens their lengths, so cosines are scaled scores.
// Asked for more entries than it has, the index reads them all, and the answer is exact. After a crash it can also
// hold outdated copies, hence the wide margin.
CALL (model, stay) {
  CALL db.index.vector.queryNodes(model.diagnosis_index, 20 * model.diagnoses + 1000, stay) YIELD node, score
  RETURN collect(node) AS diagnoses, collect(score) AS similarities
}
WITH model, stay, diagnoses, similarities, similarities[0] AS best,
  2 * model.padded_length * sqrt(reduce(sum = 0.0, x IN stay | sum + x * x)) AS scale
WITH model, stay, diagnoses[..toInteger($top) + 3] AS leaders,
  scale * (best - 0.5) + log(reduce(sum = 0.0, x IN similarities | sum + exp(scale * (x - best)))) AS logSumExp
// The index rounds to 32 bits, so the leaders are scored again.
UNWIND leaders AS diagnosis
WITH model, stay, logSumExp, diagnosis, diagnosis[model.padded_property] AS vector
WITH model, logSumExp, diagnosis, reduce(sum = 0.0, i IN range(0, size(stay) - 1) | sum + stay[i] * vector[i]) AS score
ORDER BY score DESC, diagnosis.id LIMIT toInteger($top)
WITH collect({
  diagnosis: diagnosis, score: score,
  logit: model.slope * (score - logSumExp) + model.bend * exp(score - logSumExp) + model.intercept
}) AS rows
UNWIND range(1, size(rows)) AS rank
WITH rank, rows[rank - 1] AS row
RETURN rank, row.diagnosis.code AS code, row.diagnosis.name AS name,
  1 / (1 + exp(-row.logit)) AS probability, row.score AS score

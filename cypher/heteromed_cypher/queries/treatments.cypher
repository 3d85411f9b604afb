// Likely prescriptions and procedures
// What stays with these findings were given, with a rough chance for each. It describes practice, and is no advice.
// Only those given to one training stay in a thousand are candidates.
// :param {stay: "142345", top: 5}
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
// Padded vectors all have one length, so cosines are scaled scores.
WITH model.padded_property AS property, model.stays_property AS stays, model.stays / 1000.0 AS fewest, stay,
  model.treatment_length * sqrt(reduce(sum = 0.0, x IN stay | sum + x * x)) AS scale
MATCH (treatment:Prescription|Procedure) WHERE treatment[stays] >= fewest
WITH treatment, scale * (2 * vector.similarity.cosine(stay, treatment[property]) - 1) AS chance WHERE chance IS NOT NULL
ORDER BY chance DESC, treatment.id
WITH treatment.kind AS kind, collect({treatment: treatment, chance: chance})[..toInteger($top)] AS rows
UNWIND range(1, size(rows)) AS rank
WITH kind, rank, rows[rank - 1] AS row
RETURN kind, rank, row.treatment.code AS code, row.treatment.name AS name,
  CASE WHEN row.chance < 0 THEN 0.0 WHEN row.chance > 1 THEN 1.0 ELSE row.chance END AS probability
ORDER BY kind, rank

// Codes that may be missing, or that nothing supports
// For these stays: likely codes of a category that was not coded, and codes that the findings make less likely than they
// are in general (`lift` under 1). `heteromed review` does the same for a whole split.
// :param {stays: ["142345"], top: 5}
MATCH (meta:Meta)
MATCH (model:Model {name: meta.diagnosis_model})
UNWIND $stays AS id
MATCH (visit:Stay {id: id})-[link]->(finding:Concept)
WHERE model.within IS NULL OR link.hour <= model.within
WITH model, visit, finding, link.priority = 1 AS leads
WITH model, visit, finding, leads, model["weight_" + finding.kind] AS weight
WHERE weight IS NOT NULL AND finding[model.property] IS NOT NULL
WITH model, visit, weight, finding.kind AS kind, collect({
  name: finding.name, vector: coalesce(CASE WHEN leads THEN finding[model.lead_property] END, finding[model.property])
}) AS ofKind
UNWIND ofKind AS term
WITH model, visit, collect(term {.*, weight: weight / CASE model.pooling WHEN "mean" THEN size(ofKind) ELSE 1 END}) AS terms
WITH model, visit, terms, model.offset AS offset
WITH model, visit, terms, offset, [i IN range(0, size(offset) - 1) |
  reduce(sum = offset[i], term IN terms | sum + term.weight * term.vector[i])
] AS sums
WITH model, visit, terms, [i IN range(0, size(sums) - 1) WHERE sums[i] > 0 OR NOT model.relu] AS open,
  CASE WHEN model.relu THEN [x IN sums | CASE WHEN x > 0 THEN x ELSE 0.0 END] ELSE sums END + [1.0, 0.0] AS stay
CALL (model, stay) {
  CALL db.index.vector.queryNodes(model.diagnosis_index, 20 * model.diagnoses + 1000, stay) YIELD node, score
  RETURN collect(node) AS diagnoses, collect(score) AS similarities
}
WITH model, visit, terms, open, diagnoses, similarities,
  2 * model.padded_length * sqrt(reduce(sum = 0.0, x IN stay | sum + x * x)) AS scale,
  COLLECT { MATCH (visit)-[:HAS_DIAGNOSIS]->()-[:IN_GROUP*0..1 {default: true}]->(coded) RETURN coded } AS coded
WHERE coded <> []
WITH model, visit, terms, open, diagnoses, similarities, scale, coded, [it IN coded WHERE it[model.stays_property] IS NOT NULL OR it:Diagnosis |
  split(it.code, ".")[0]
] AS categories, log(reduce(sum = 0.0, x IN similarities | sum + exp(scale * (x - similarities[0])))) AS logSum
UNWIND [i IN range(0, size(diagnoses) - 1) WHERE diagnoses[i] IN coded OR i < toInteger($top) + 50] AS i
WITH model, visit, terms, open, categories, diagnoses[i] AS diagnosis, diagnoses[i] IN coded AS isCoded,
  scale * (similarities[i] - similarities[0]) - logSum AS logShare
WITH model, visit, terms, open, categories, diagnosis, isCoded,
  1 / (1 + exp(-model.slope * logShare - model.bend * exp(logShare) - model.intercept)) AS probability
WITH model, visit, terms, open, categories, diagnosis, isCoded, probability,
  probability * model.stays / diagnosis[model.stays_property] AS lift
WHERE CASE WHEN isCoded THEN lift < 1 ELSE lift > 1 AND NOT split(diagnosis.code, ".")[0] IN categories END
ORDER BY CASE WHEN isCoded THEN lift ELSE -probability END, visit.id, diagnosis.id
WITH model, isCoded, collect({
  stay: visit.id, diagnosis: diagnosis, probability: probability, lift: lift, terms: terms, open: open
})[..toInteger($top)] AS rows
UNWIND rows AS row
WITH isCoded, row, row.diagnosis[model.padded_property] AS vector
RETURN CASE WHEN isCoded THEN "unsupported" ELSE "missing" END AS flag, row.stay AS stay, row.diagnosis.code AS code,
  row.diagnosis.name AS name, row.probability AS probability, row.lift AS lift, COLLECT {
    UNWIND row.terms AS term
    WITH term.name AS name, term.weight * reduce(sum = 0.0, i IN row.open | sum + term.vector[i] * vector[i]) AS effect
    WITH name, CASE WHEN isCoded THEN -effect ELSE effect END AS force WHERE force > 0
    RETURN name ORDER BY force DESC LIMIT 3
  } AS evidence
ORDER BY flag, CASE WHEN isCoded THEN lift ELSE -probability END

// The test that would best separate the leading candidates
// Tests not yet done, by the bits of information that this result would give about which leader it is. `share` is how
// often training stays with that diagnosis had the result. It needs the lab-diag metapath.
// :param {stay: "142345", candidates: 5, top: 5}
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
CALL (model, stay) {
  CALL db.index.vector.queryNodes(model.diagnosis_index, 20 * model.diagnoses + 1000, stay) YIELD node, score
  RETURN collect(node) AS diagnoses, collect(score) AS similarities
}
WITH model, diagnoses[..toInteger($candidates)] AS leaders, similarities,
  2 * model.padded_length * sqrt(reduce(sum = 0.0, x IN stay | sum + x * x)) AS scale
WITH model, leaders, range(0, size(leaders) - 1) AS places,
  [x IN similarities[..size(leaders)] | exp(scale * (x - similarities[0]))] AS odds
MATCH (metapath:Metapath {name: "lab-diag"})
WITH metapath.build AS build, leaders, places, [x IN odds | x / reduce(sum = 0.0, y IN odds | sum + y)] AS priors,
  [leader IN leaders | COUNT { (leader)<-[:IN_GROUP*0..1 {default: true}]-()<-[:HAS_DIAGNOSIS]-(:TrainStay) }] AS sizes,
  COLLECT {
    MATCH (:Stay {id: $stay})-[link:HAS_LAB]->(lab) WHERE model.within IS NULL OR link.hour <= model.within
    RETURN split(lab.code, ":")[0]
  } AS done
CALL (build, leaders, places, done) {
  UNWIND places AS i
  WITH i, leaders[i] AS leader
  MATCH (leader)<-[:IN_GROUP*0..1 {default: true}]-()<-[pair:LAB_DIAG {build: build}]-(lab)
  WITH lab, collect([i, pair.stays]) AS pairs
  // A normal result mostly shows that the test was ordered.
  WHERE NOT (split(lab.code, ":")[0] IN done OR lab.code ENDS WITH ":normal")
  RETURN lab, [i IN places | reduce(sum = 0.0, it IN pairs | sum + CASE it[0] WHEN i THEN it[1] ELSE 0 END)] AS counts
}
// Ten stays of the pooled share keep a rare diagnosis from looking certain.
WITH lab, leaders, places, priors, counts, sizes,
  reduce(sum = 0.0, x IN counts | sum + x) / reduce(sum = 1.0, x IN sizes | sum + x) AS pooled
WITH lab, leaders, places, priors, [i IN places | (counts[i] + 10 * pooled) / (sizes[i] + 10)] AS shares
WITH lab, leaders, places, priors, shares, reduce(sum = 0.0, i IN places | sum + priors[i] * shares[i]) AS mean
WITH lab, leaders, places, shares, reduce(sum = 0.0, i IN places | sum + priors[i] * (
  shares[i] * log(shares[i] / mean) + (1 - shares[i]) * log((1 - shares[i]) / (1 - mean))
)) / log(2) AS bits
WHERE NOT isNaN(bits)
ORDER BY bits DESC, lab.id LIMIT toInteger($top)
WITH lab, leaders, shares, bits,
  reduce(best = 0, i IN places | CASE WHEN shares[i] > shares[best] THEN i ELSE best END) AS most,
  reduce(best = 0, i IN places | CASE WHEN shares[i] < shares[best] THEN i ELSE best END) AS least
RETURN lab.code AS code, lab.name AS name, bits,
  leaders[most].code + " " + leaders[most].name AS speaks_for, shares[most] AS share_for,
  leaders[least].code + " " + leaders[least].name AS speaks_against, shares[least] AS share_against

// Stays like this one
// Other patients' stays whose findings point to the same diagnoses, with what they were diagnosed with and given.
// `where` is the cohort, such as [{property: "age", operator: ">=", values: [65]}].
// :param {stay: "142345", where: [], top: 10}
MATCH (meta:Meta)
MATCH (model:Model {name: meta.diagnosis_model})
MATCH (patient:Patient)-[:HAS_STAY]->(stay:Stay {id: $stay})
WITH model, patient, model.sketch_property AS property, stay[model.sketch_property] AS vector WHERE vector IS NOT NULL
// The index is approximate, and stays drop out: ask for more than is shown.
CALL (model, patient, vector) {
  CALL db.index.vector.queryNodes(
    model.stay_index, toInteger($top) + CASE $where WHEN [] THEN 60 ELSE 600 END + COUNT { (patient)-[:HAS_STAY]->() }, vector
  ) YIELD node AS other
  WITH other WHERE NOT (patient)-[:HAS_STAY]->(other) AND all(test IN $where WHERE any(value IN [CASE test.property
    WHEN "gender" THEN [(other)-[:HAS_GENDER]->(it) | it.code][0]
    WHEN "eth" THEN [(other)-[:HAS_ETHNICITY]->(it) | it.code][0]
    ELSE other[test.property]
  END] WHERE value IS NOT NULL AND CASE test.operator
    WHEN "<" THEN value < test.values[0]
    WHEN "<=" THEN value <= test.values[0]
    WHEN ">" THEN value > test.values[0]
    WHEN ">=" THEN value >= test.values[0]
    ELSE any(it IN test.values WHERE it = value OR toLower(toString(it)) = toLower(toString(value))) = (test.operator = "=")
  END))
  RETURN collect(other) AS near
}
// Too few are left only in a small cohort, which is then read whole.
CALL (near, patient, property, vector) {
  UNWIND near AS other
  RETURN other
  UNION
  WITH near WHERE size(near) < $top
  MATCH (other:Stay) WHERE all(test IN $where WHERE any(value IN [CASE test.property
    WHEN "gender" THEN [(other)-[:HAS_GENDER]->(it) | it.code][0]
    WHEN "eth" THEN [(other)-[:HAS_ETHNICITY]->(it) | it.code][0]
    ELSE other[test.property]
  END] WHERE value IS NOT NULL AND CASE test.operator
    WHEN "<" THEN value < test.values[0]
    WHEN "<=" THEN value <= test.values[0]
    WHEN ">" THEN value > test.values[0]
    WHEN ">=" THEN value >= test.values[0]
    ELSE any(it IN test.values WHERE it = value OR toLower(toString(it)) = toLower(toString(value))) = (test.operator = "=")
  END))
  WITH other WHERE NOT (patient)-[:HAS_STAY]->(other)
  RETURN other
}
WITH other, vector.similarity.cosine(vector, other[property]) AS score WHERE score IS NOT NULL
ORDER BY score DESC, other.id LIMIT toInteger($top)
WITH collect({other: other, score: score}) AS rows
UNWIND range(1, size(rows)) AS rank
WITH rank, rows[rank - 1].other AS other, rows[rank - 1].score AS score
MATCH (owner:Patient)-[:HAS_STAY]->(other)
RETURN rank, other.id AS stay, owner.id AS patient, 2 * score - 1 AS similarity,
  COLLECT {
    MATCH (other)-[link:HAS_DIAGNOSIS]->(diagnosis)
    RETURN diagnosis.code + " " + diagnosis.name ORDER BY link.priority, diagnosis.code
  } AS diagnoses,
  COLLECT {
    MATCH (other)-[link:HAS_PROCEDURE|HAS_PRESCRIPTION]->(given) RETURN given.name ORDER BY given.kind DESC, link.hour, given.name
  } AS given
ORDER BY rank

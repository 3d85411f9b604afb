// Stays like this one
// Other patients' stays whose findings point to the same diagnoses, with what they were diagnosed with.
// :param {stay: "142345", top: 10}
MATCH (meta:Meta)
MATCH (model:Model {name: meta.diagnosis_model})
MATCH (patient:Patient)-[:HAS_STAY]->(stay:Stay {id: $stay})
WITH model, patient, stay[model.sketch_property] AS vector WHERE vector IS NOT NULL
// The index is approximate, and the patient's own stays drop out: ask for more than is shown.
CALL db.index.vector.queryNodes(model.stay_index, toInteger($top) + 60 + COUNT { (patient)-[:HAS_STAY]->() }, vector)
YIELD node AS other, score
MATCH (owner:Patient)-[:HAS_STAY]->(other) WHERE owner <> patient
WITH other, owner, score ORDER BY score DESC, other.id LIMIT toInteger($top)
WITH collect({other: other, owner: owner, score: score}) AS rows
UNWIND range(1, size(rows)) AS rank
WITH rank, rows[rank - 1].other AS other, rows[rank - 1] AS row
RETURN rank, other.id AS stay, row.owner.id AS patient, 2 * row.score - 1 AS similarity,
  COLLECT {
    MATCH (other)-[link:HAS_DIAGNOSIS]->(diagnosis)
    RETURN diagnosis.code + " " + diagnosis.name ORDER BY link.priority, diagnosis.code
  } AS diagnoses

// Concepts near a concept
// The concepts of one kind whose vectors point most nearly the same way, by cosine. `stays` counts the training stays
// with each, `shared` those with both, and `lift` is how many times more that is than chance.
// :param {concept: "428.0", kind: "symp", top: 10}
MATCH (meta:Meta)
MATCH (model:Model {name: meta.diagnosis_model})
CALL (model) {
  MATCH (concept:Concept|Group) WHERE concept.id = $concept OR toLower(trim($concept)) IN [toLower(concept.code), toLower(concept.name)]
  WITH concept WHERE concept[model.stays_property] IS NOT NULL
  RETURN concept ORDER BY concept[model.stays_property] DESC, concept.id LIMIT 1
}
CALL (model, concept) {
  WITH model.property AS property, model.stays_property AS stays, concept[model.property] AS vector,
    // A vector that few stays have shaped is mostly noise.
    CASE WHEN model.stays < 1000 THEN 1 ELSE 5 END AS fewest
  MATCH (other:Concept|Group) WHERE other.kind = $kind AND other <> concept
  WITH other, property, vector WHERE other[stays] >= fewest
  WITH other, 2 * vector.similarity.cosine(vector, other[property]) - 1 AS similarity
  ORDER BY similarity DESC, other.id LIMIT toInteger($top)
  RETURN collect({other: other, similarity: similarity}) AS rows
}
WITH rows, COUNT { (:TrainStay) } AS everyone, COLLECT {
  MATCH (concept)<-[:IN_GROUP*0..1 {default: true}]-()<--(stay:TrainStay) RETURN DISTINCT id(stay)
} AS own
UNWIND range(1, size(rows)) AS rank
WITH rank, rows[rank - 1].other AS other, rows[rank - 1].similarity AS similarity, own, everyone
CALL (other, own) {
  MATCH (other)<-[:IN_GROUP*0..1 {default: true}]-()<--(stay:TrainStay)
  WITH DISTINCT id(stay) AS stay
  RETURN count(*) AS stays, count(CASE WHEN stay IN own THEN 1 END) AS shared
}
RETURN rank, other.kind AS kind, other.code AS code, other.name AS name, similarity, stays, shared,
  CASE WHEN stays * size(own) > 0 THEN 1.0 * shared * everyone / (stays * size(own)) END AS lift

// What usually follows a category of visit
// Among training patients, the categories of the visit after one of this category.
// :param {category: "circulatory"}
MATCH (meta:Meta)
MATCH (model:Model {name: meta.next_visit_model})
WITH model, size(model.class_codes) AS classes
UNWIND [i IN range(0, classes - 1) WHERE toLower(trim($category)) IN [toLower(model.class_codes[i]), toLower(model.class_names[i])]] AS row
WITH model, model.transitions[row * classes..(row + 1) * classes] AS counts
UNWIND [i IN range(0, size(counts) - 1) WHERE counts[i] > 0] AS i
RETURN model.class_codes[i] AS code, model.class_names[i] AS name, counts[i] AS visits,
  counts[i] / reduce(sum = 0.0, x IN counts | sum + x) AS share
ORDER BY visits DESC, code

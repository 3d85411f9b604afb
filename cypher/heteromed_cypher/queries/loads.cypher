// What was loaded, and what was left out
// The account of each of the last loads: what went in, which rows were dropped or left unmapped, and why.
// :param {top: 5}
MATCH (load:Load) WHERE load.items IS NOT NULL
WITH load ORDER BY load.started DESC LIMIT toInteger($top)
UNWIND range(0, size(load.items) - 1) AS i
RETURN load.dataset AS dataset, load.files AS files, coalesce(left(toString(load.finished), 16), "unfinished") AS finished,
  load.sections[i] AS section, load.items[i] AS item, load.counts[i] AS count, load.details[i] AS detail

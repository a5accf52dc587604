package compile

// countless is where counts stop. It fits an int of 32 bits.
const countless = 1 << 30

// counter bounds the steps that a simplified graph can take, or else the answers that it can collect.
type counter struct {
	steps bool
	known map[*node]int
}

func (c *counter) bound(n *node) int {
	if n == nil {
		return 0
	}
	total, known := c.known[n]
	if !known {
		if total = int(min(c.count(n), countless)); c.known == nil {
			c.known = map[*node]int{}
		}
		c.known[n] = total
	}
	return total
}

func (c *counter) count(n *node) int64 {
	own, after := int64(0), int64(max(c.bound(n.next), c.bound(n.alt)))
	if c.steps || n.op == opCollect {
		own = 1
	}
	if c.steps || n.op == opOr {
		own += int64(c.bound(n.sub))
	}
	switch {
	case n.op == opSwitch:
		for _, branch := range n.cases {
			after = max(after, int64(c.bound(branch)))
		}
	case n.op == opFunc && c.steps:
		own += int64(n.most)
	case n.op >= opItems:
		after *= int64(min(n.most, countless))
	}
	return own + after
}

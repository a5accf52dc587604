package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/proof"
)

var errIsExport = errors.New("that cannot be done with an export; give a journal or an archive")

// Proof returns a receipt, signed by the TPM key, for the record with a msg_id.
// It uses the first checkpoint after the record, and needs no TPM if there is one.
func (r *Reader) Proof(ctx context.Context, msgID uint64) (string, error) {
	if r.kind == SourceExport {
		return "", errIsExport
	}
	record, err := r.find(ctx, msgID)
	if err != nil {
		return "", err
	}
	head, err := r.checkpointAfter(ctx, msgID, record.Index)
	if err != nil {
		return "", err
	}
	if head.size <= record.Index {
		return "", fmt.Errorf("the TPM has not signed msg_id %d yet; ask on the robot, or after its next start", msgID)
	}
	note, err := r.openCheckpoint(head)
	if err != nil {
		return "", err
	}
	// Only the path is kept, however far away the checkpoint is.
	path := nodes{}
	for _, id := range must(proof.Inclusion(record.Index, head.size)).IDs {
		path[id] = nil
	}
	keep := func(id compact.NodeID, sum []byte) {
		if _, wanted := path[id]; wanted {
			path[id] = sum
		}
	}
	seen := false
	err = r.rebuild(ctx, Filter{FromID: msgID}, head, func(before *compact.Range) error {
		for id, sum := range nodesOf(before, 0) {
			keep(id, sum)
		}
		return nil
	}, func(tree *compact.Range, leaf []byte) error {
		seen = seen || tree.End() == record.Index && bytes.Equal(leaf, record.Leaf)
		addLeaf(tree, leaf, keep)
		return nil
	})
	if err != nil {
		return "", err
	}
	if !seen {
		return "", damage(recordRange(record.Index, record.Index+1), "it is not what the TPM signed")
	}
	return path.prove(record.Leaf, record.Index, head.size, note), nil
}

func (r *Reader) find(ctx context.Context, msgID uint64) (Entry, error) {
	var damaged error
	for record, err := range r.Records(ctx, Filter{FromID: msgID}) {
		if err != nil {
			damaged = err
			continue
		}
		if idOf(record.Leaf) != msgID {
			break
		}
		record.Leaf = bytes.Clone(record.Leaf)
		return record, nil
	}
	return Entry{}, errors.Join(fmt.Errorf("no record in this %s has the msg_id %d", r.kind, msgID), damaged)
}

// checkpointAfter returns the first checkpoint that covers a record, or else the newest.
func (r *Reader) checkpointAfter(ctx context.Context, msgID, index uint64) (checkpoint, error) {
	for c := range r.checkpoints(ctx, msgID) {
		if c.size > index && c.size <= r.last.size {
			return c, nil
		}
	}
	return r.newestCheckpoint(ctx)
}

// rebuild makes the tree again, from the first block that may match filter up to a checkpoint, and checks it against that.
// It calls start with the tree before that block, and add with each leaf, which add must put in the tree.
func (r *Reader) rebuild(ctx context.Context, filter Filter, head checkpoint,
	start func(*compact.Range) error, add func(*compact.Range, []byte) error,
) error {
	var tree *compact.Range
	var first uint64
	needed := func(b *block) bool { return tree != nil || filter.mayMatch(b) || b.seal.size >= head.size }
	for b, err := range r.unpack(ctx, filter.FromID, needed) {
		if err == nil && tree == nil {
			tree, first = cloneTree(b.before), b.first()
			err = start(tree)
		}
		if err != nil {
			return err
		}
		for leaf := range eachLeaf(b.lines) {
			if tree.End() >= head.size {
				break
			}
			if err := add(tree, leaf); err != nil {
				return err
			}
		}
		if tree.End() >= head.size {
			break
		}
	}
	if tree == nil || tree.End() != head.size || rootOf(tree) != head.root {
		return damage(recordRange(first, head.size), "they are not what the TPM signed; `aegis journal verify` names the place")
	}
	return nil
}

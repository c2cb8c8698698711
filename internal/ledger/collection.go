package ledger

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"slices"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/drydock-ops/drydock/api"
)

const batchSize = 500

// Collection is a named set of JSON values, such as a plan, a scan or an inventory. It is ordered by the database's
// collation, so use zero-padded numbers for names that must sort alike in every database.
type Collection[T any] struct {
	db   *gorm.DB
	name string
	// kept, if set, returns an error if the collection's records have been dropped.
	kept func(context.Context) error
}

// Record is one value of a Collection.
type Record[T any] struct {
	Name  string
	Value T
}

type row struct{ Collection, Name, Value string }

func (row) TableName() string { return "records" }

// NewCollection returns the collection of that name, which need not hold anything yet.
func NewCollection[T any](l *Ledger, name string) Collection[T] {
	return Collection[T]{db: l.db, name: name}
}

const itemsPrefix = "items/"

// Items returns an operation's list that is too long for its result. Clients read it with the ListItems workflow.
// Reading a list that has gone is refused.
func Items[T any](l *Ledger, id string) Collection[T] {
	return Collection[T]{db: l.db, name: itemsPrefix + id, kept: func(ctx context.Context) error { return l.CheckListKept(ctx, id) }}
}

// Attached returns the values that belong to one operation, such as its executor's log. They are pruned with it.
func Attached[T any](l *Ledger, id string) Collection[T] { return NewCollection[T](l, "attached/"+id) }

// Put adds records, replacing those of the same names. The names of one call must differ.
func (c Collection[T]) Put(ctx context.Context, records ...Record[T]) error {
	replace := clause.OnConflict{
		Columns:   []clause.Column{{Name: "collection"}, {Name: "name"}},
		DoUpdates: clause.AssignmentColumns([]string{"value"}),
	}
	for batch := range slices.Chunk(records, batchSize) {
		rows := make([]row, len(batch))
		for i, record := range batch {
			value, err := json.Marshal(record.Value)
			if err != nil {
				return err
			}
			rows[i] = row{Collection: c.name, Name: record.Name, Value: string(value)}
		}
		if err := c.db.WithContext(ctx).Clauses(replace).Create(&rows).Error; err != nil {
			return fmt.Errorf("writing %s to the ledger: %w", c.name, err)
		}
	}
	return nil
}

// Get returns one value, or ErrNotFound.
func (c Collection[T]) Get(ctx context.Context, name string) (value T, err error) {
	records, err := c.find(ctx, "name = ?", name, 1)
	if err != nil {
		return value, err
	}
	if len(records) == 0 {
		return value, fmt.Errorf("%s of %s is %w", name, c.name, ErrNotFound)
	}
	return records[0].Value, nil
}

// Find is Get for a value that need not exist. It returns nil if there is none.
func (c Collection[T]) Find(ctx context.Context, name string) (*T, error) {
	records, err := c.find(ctx, "name = ?", name, 1)
	if len(records) == 0 {
		return nil, err
	}
	return &records[0].Value, nil
}

// Delete removes the records of these names, if they are there.
func (c Collection[T]) Delete(ctx context.Context, names ...string) error {
	for batch := range slices.Chunk(names, batchSize) {
		if err := c.db.WithContext(ctx).Delete(&row{}, "collection = ? AND name IN ?", c.name, batch).Error; err != nil {
			return fmt.Errorf("deleting from %s in the ledger: %w", c.name, err)
		}
	}
	return nil
}

// Clear removes every record.
func (c Collection[T]) Clear(ctx context.Context) error {
	return c.db.WithContext(ctx).Delete(&row{}, "collection = ?", c.name).Error
}

// Page returns one page of values, beginning with the first whose name sorts after the given one.
func (c Collection[T]) Page(ctx context.Context, after string) (api.Page[T], error) {
	records, err := c.find(ctx, "name > ?", after, api.MaxPageSize)
	page := api.Page[T]{Items: make([]T, len(records))}
	for i, record := range records {
		page.Items[i] = record.Value
	}
	if len(records) == api.MaxPageSize {
		page.Next = records[len(records)-1].Name
	}
	return page, err
}

// All yields every record, reading a page at a time. It stops after an error.
func (c Collection[T]) All(ctx context.Context) iter.Seq2[Record[T], error] {
	return func(yield func(Record[T], error) bool) {
		for after := ""; ; {
			records, err := c.find(ctx, "name > ?", after, api.MaxPageSize)
			if err != nil {
				yield(Record[T]{}, err)
				return
			}
			for _, record := range records {
				if !yield(record, nil) {
					return
				}
				after = record.Name
			}
			if len(records) < api.MaxPageSize {
				return
			}
		}
	}
}

func (c Collection[T]) find(ctx context.Context, condition, name string, limit int) ([]Record[T], error) {
	var rows []row
	err := c.db.WithContext(ctx).Where("collection = ?", c.name).Where(condition, name).Order("name").Limit(limit).Find(&rows).Error
	if err != nil {
		return nil, fmt.Errorf("reading %s from the ledger: %w", c.name, err)
	}
	if c.kept != nil {
		// A list is marked before it is deleted, so a check after the read also notices a deletion that is under way.
		if err := c.kept(ctx); err != nil {
			return nil, err
		}
	}
	records := make([]Record[T], len(rows))
	for i, r := range rows {
		records[i].Name = r.Name
		if err := json.Unmarshal([]byte(r.Value), &records[i].Value); err != nil {
			return nil, fmt.Errorf("reading %s of %s from the ledger: %w", r.Name, c.name, err)
		}
	}
	return records, nil
}

package ledger

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/longlist"
)

// A statement writes at most batchSize rows, and little more than batchBytes.
const (
	batchSize  = 500
	batchBytes = 1 << 20
)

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
	var rows []row
	bytes := 0
	for i, record := range records {
		value, err := json.Marshal(record.Value)
		if err != nil {
			return err
		}
		rows = append(rows, row{Collection: c.name, Name: record.Name, Value: string(value)})
		bytes += len(value)
		if len(rows) < batchSize && bytes < batchBytes && i < len(records)-1 {
			continue
		}
		if err := c.db.WithContext(ctx).Clauses(replace).Create(&rows).Error; err != nil {
			return fmt.Errorf("writing %s to the ledger: %w", c.name, err)
		}
		rows, bytes = nil, 0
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
	records, next, err := c.page(ctx, after)
	page := api.Page[T]{Items: make([]T, len(records)), Next: next}
	for i, record := range records {
		page.Items[i] = record.Value
	}
	return page, err
}

// All yields every record, reading a page at a time. It stops after an error.
func (c Collection[T]) All(ctx context.Context) iter.Seq2[Record[T], error] {
	return func(yield func(Record[T], error) bool) {
		for after := ""; ; {
			records, next, err := c.page(ctx, after)
			if err != nil {
				yield(Record[T]{}, err)
				return
			}
			for _, record := range records {
				if !yield(record, nil) {
					return
				}
			}
			if next == "" {
				return
			}
			after = next
		}
	}
}

// Values returns every value.
func (c Collection[T]) Values(ctx context.Context) (values []T, err error) {
	for record, err := range c.All(ctx) {
		if err != nil {
			return nil, err
		}
		values = append(values, record.Value)
	}
	return values, nil
}

// page returns the records that follow a name, and the name after which more may follow. The rows of an operation's
// list are either all items or all pages of package longlist, whose items share the name of their row.
func (c Collection[T]) page(ctx context.Context, after string) (records []Record[T], next string, err error) {
	if c.isList() {
		rows, err := c.rows(ctx, "name > ?", after, 1)
		if err != nil || len(rows) == 0 {
			return nil, "", err
		}
		value := []byte(rows[0].Value)
		if longlist.IsPage(value) {
			items, err := longlist.Unpack[T](value)
			if err != nil {
				return nil, "", fmt.Errorf("reading %s of %s from the ledger: %w", rows[0].Name, c.name, err)
			}
			for _, item := range items {
				records = append(records, Record[T]{Name: rows[0].Name, Value: item})
			}
			return records, rows[0].Name, nil
		}
	}
	records, err = c.find(ctx, "name > ?", after, api.MaxPageSize)
	if len(records) == api.MaxPageSize {
		next = records[len(records)-1].Name
	}
	return records, next, err
}

func (c Collection[T]) isList() bool { return strings.HasPrefix(c.name, itemsPrefix) }

func (c Collection[T]) find(ctx context.Context, condition, name string, limit int) ([]Record[T], error) {
	rows, err := c.rows(ctx, condition, name, limit)
	if err != nil {
		return nil, err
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

func (c Collection[T]) rows(ctx context.Context, condition, name string, limit int) ([]row, error) {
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
	return rows, nil
}

"""What the database itself refuses, and the rows that Kasir cannot run without."""

from alembic import op

revision = "0002"
down_revision = "0001"

GUARDS = """
CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE integrity_constraint_violation USING MESSAGE = TG_ARGV[0];
END $$;

CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON entries
    EXECUTE FUNCTION refuse_change('the ledger is append-only');
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_entries
    EXECUTE FUNCTION refuse_change('the audit trail is append-only');
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE ON plan_terms
    EXECUTE FUNCTION refuse_change('terms are never changed: add a version');

CREATE FUNCTION move_balances() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    named bigint := (SELECT count(DISTINCT (account_id, currency)) FROM added WHERE account_id IS NOT NULL);
    moved bigint;
BEGIN
    IF named = 0 THEN
        RETURN NULL;
    END IF;
    UPDATE accounts SET balance = balance + change, moved_at = clock_timestamp()
    FROM (
        SELECT account_id, currency, sum(CASE credit WHEN 'customer' THEN amount ELSE -amount END) AS change
        FROM added WHERE account_id IS NOT NULL GROUP BY account_id, currency
    ) changes
    WHERE id = account_id AND split_part(denomination, ' ', 2) = changes.currency AND deleted_at IS NULL;
    GET DIAGNOSTICS moved = ROW_COUNT;
    IF moved <> named THEN
        RAISE integrity_constraint_violation
            USING MESSAGE = 'an entry names a DEMO, unbound or deleted account, or one in another currency';
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER move_balances AFTER INSERT ON entries REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION move_balances();

CREATE TRIGGER starts_empty BEFORE INSERT ON accounts FOR EACH ROW
    WHEN (NEW.type <> 'DEMO' AND NEW.balance <> 0)
    EXECUTE FUNCTION refuse_change('only the ledger changes a real balance');
CREATE TRIGGER balance_follows_ledger BEFORE UPDATE OF balance, type ON accounts FOR EACH ROW
    WHEN (pg_trigger_depth() = 0 AND NEW.type <> 'DEMO'
          AND NEW.balance <> CASE OLD.type WHEN 'DEMO' THEN 0 ELSE OLD.balance END)
    EXECUTE FUNCTION refuse_change('only the ledger changes a real balance');

-- A login that failed its check never kept any of the account's money, so a mistyped one can be corrected.
CREATE TRIGGER binding_holds BEFORE UPDATE OF customer_id, type, denomination, fixed_rate, server_id, login
    ON accounts FOR EACH ROW
    WHEN (OLD.denomination IS NOT NULL AND (
        (NEW.customer_id, NEW.type) IS DISTINCT FROM (OLD.customer_id, OLD.type)
        OR (OLD.login IS NOT NULL AND (OLD.problem IS NULL OR OLD.keeper = 'mt5')
            AND (NEW.server_id, NEW.login) IS DISTINCT FROM (OLD.server_id, OLD.login))
        OR NEW.denomination <> OLD.denomination
        OR (NEW.denomination IS NOT NULL AND NEW.fixed_rate IS DISTINCT FROM OLD.fixed_rate)
        OR (NEW.denomination IS NULL AND NEW.keeper = 'kasir' AND NEW.balance <> 0)))
    EXECUTE FUNCTION refuse_change('a bound account keeps its owner, type, login, denomination and rate mode');
"""

FIRST_ROWS = """
INSERT INTO policy (id) VALUES (1);
INSERT INTO database_identity (id, fingerprint, lineage, beat_at) VALUES (1, '', gen_random_uuid(), now());

INSERT INTO denominations (code, places, enabled, daily_cap, monthly_cap, minimum_withdrawal, second_approval_above)
VALUES ('FIAT USD', 2, true, 5000, 50000, 1, 2000),
       ('FIAT IDR', 0, true, 80000000, 800000000, 10000, 30000000),
       ('SPOT USDT', 6, false, 5000, 50000, 10, 2000),
       ('SPOT BTC', 8, false, 0.05, 0.5, 0.0001, 0.02);

INSERT INTO levels (name, features, is_starting)
VALUES ('Basic', '["create_forex_account"]', true),
       ('Verified', '["create_forex_account", "deposit", "withdraw", "invest"]', false);
"""


def upgrade() -> None:
    op.execute(GUARDS)
    op.execute(FIRST_ROWS)

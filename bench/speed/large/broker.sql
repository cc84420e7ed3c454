-- A year of a busy broker. Customer c has LIVE account c and DEMO account customers + c; every fifth has a wallet,
-- 2 * customers + c. The lower c is, the more they trade. Staff follow the last customer.

CREATE FUNCTION pg_temp.chance(n bigint, salt bigint) RETURNS float8 LANGUAGE sql IMMUTABLE
RETURN (hashint8extended(n, salt) & 2147483647) / 2147483648.0::float8;
CREATE FUNCTION pg_temp.one_of(choices text[], chance float8) RETURNS text LANGUAGE sql IMMUTABLE
RETURN choices[1 + floor(chance * cardinality(choices))::int];
CREATE FUNCTION pg_temp.reference(cause text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN upper(left(translate(encode(decode(md5(cause), 'hex'), 'base64'), 'IiLlOoUu+/', '0123456789') COLLATE "C", 10));
CREATE FUNCTION pg_temp.staff(n bigint) RETURNS bigint LANGUAGE sql IMMUTABLE RETURN {customers} + 1 + n % {staff};

UPDATE levels SET features = features || '"invest"' WHERE NOT is_starting;

TRUNCATE entries, audit_entries, provider_events, mail;  -- so that filling them writes no WAL

CREATE TEMPORARY TABLE people AS
SELECT c, now() - interval '2 years' + interval '1 year' * c / {customers} AS at, c <= {verified} AS is_verified,
    '+62812' || (10000000 + c::bigint * 7919 % 89999999) AS phone,
    concat_ws(' ',
        pg_temp.one_of({given_names}, pg_temp.chance(c, 1) ^ 2),
        CASE WHEN c % 3 = 0 THEN pg_temp.one_of({given_names}, pg_temp.chance(c, 2)) END,
        CASE WHEN c % 11 > 0 THEN pg_temp.one_of({family_names}, pg_temp.chance(c, 3) ^ 2) END) AS name
FROM generate_series(1, {customers}) c;

INSERT INTO users (id, created_at, email, password, fs_uniquifier, confirmed_at, language, legal_name, phone, level_id,
    updated_at, external_id, partner_code)
SELECT c, at, lower(replace(name, ' ', '.')) || c || '@example.com', {password_hash}, md5(c::text), at,
    CASE WHEN c % 4 = 0 THEN 'en' ELSE 'id' END, CASE WHEN is_verified THEN name END,
    CASE WHEN is_verified THEN phone END, CASE WHEN is_verified THEN (SELECT id FROM levels WHERE NOT is_starting) END,
    at, 'CRM-' || c, 'IB-' || floor(200 * pg_temp.chance(c, 20) ^ 3)
FROM people;

INSERT INTO verifications (id, created_at, customer_id, state, submitted_at, legal_name, phone, nik, nik_digest,
    birth_date, ktp_image, selfie_image, decided_at, decided_by_id, level_id, rejection_reason)
SELECT c, at, c, state, at, name, phone, {nik}, md5('nik' || c), {birth_date}, photo, photo,
    CASE WHEN state <> 'pending' THEN at END, CASE WHEN state <> 'pending' THEN pg_temp.staff(c) END,
    CASE WHEN is_verified THEN (SELECT id FROM levels WHERE NOT is_starting) END,
    CASE state WHEN 'rejected' THEN 'The photo is blurred' END
FROM people,
    LATERAL (SELECT CASE WHEN is_verified THEN 'approved' WHEN c % 30 = 0 THEN 'pending' ELSE 'rejected' END) s (state),
    LATERAL (SELECT CASE state WHEN 'pending' THEN {photo} END) p (photo)
WHERE is_verified OR c % 5 = 0;

INSERT INTO destinations (id, created_at, customer_id, kind, bank, number, holder_name, bank_name, name_match, state,
    proof, has_proof)
SELECT c + extra * {customers}, at, c, 'bank', pg_temp.one_of('{{bca,bri,bni,mandiri}}', pg_temp.chance(c, 4)),
    (1000000000 + (c + extra * {customers})::bigint * 104729 % 8999999999)::text, name, upper(name), 'match', state,
    CASE state WHEN 'pending' THEN {photo} END, state = 'pending'
FROM generate_series(0, 1) extra, people, LATERAL (
    SELECT CASE WHEN extra = 0 THEN 'approved' WHEN c % 400 = 1 THEN 'pending' WHEN c % 20 = 1 THEN 'rejected'
        ELSE 'removed' END) s (state)
WHERE is_verified AND (extra = 0 OR c % 10 = 1) ORDER BY 1;

INSERT INTO fixed_vas (id, created_at, reference, customer_id, account_id, denomination, method, provider, order_id, code)
SELECT c, at, pg_temp.reference('va' || c), c, c, 'FIAT USD', 'va-bri', 'xendit', 'pr-' || md5('va' || c)::uuid,
    (1328200000000000 + c)::text
FROM people WHERE is_verified AND c % 10 = 1;

INSERT INTO plans (id, name, denomination, minimum, maximum, durations_days, enabled)
SELECT p, 'Sample plan ' || p, 'FIAT USD', 1, 100000, '{{30,90}}', true FROM generate_series(1, 4) p;
INSERT INTO plan_terms (id, plan_id, version, text, cancel_days, grace_days)
SELECT id, id, 1, 'Sample terms. You can lose all that you invest.', 3, 7 FROM plans;

-- Of each hundred movements, the first fills a wallet and the second empties it. Only the newest are unfinished.
CREATE TEMPORARY TABLE movements AS
WITH drawn AS (
    SELECT n, now() - interval '365 days' * (1 - (n - 100)::float8 / {movements}) - interval '1 minute' AS at,
        n > {movements} * 0.995 AS is_new, pg_temp.chance(n, 5) AS luck, n - (n % 100 = 1)::int AS seed,
        CASE WHEN n % 100 = 0 THEN 'to_wallet' WHEN n % 100 = 1 THEN 'transfer' WHEN n % 100 < 4 THEN 'investment'
            WHEN n % 100 < 6 THEN 'bank_transfer' WHEN n % 100 < 21 THEN 'withdrawal' ELSE 'deposit' END AS kind
    FROM generate_series(100, {movements} + 99) n
), decided AS MATERIALIZED (
    SELECT n, at, kind, pg_temp.reference(n::text) AS reference,
        1 + floor({verified} * pg_temp.chance(seed, 6) ^ 2.2)::int / step * step AS c,
        CASE WHEN seed % 3 = 0 THEN 100000 + floor(9900 * pg_temp.chance(seed, 7))::bigint * 1000
            ELSE 500000 * (1 + floor(20 * pg_temp.chance(seed, 7) ^ 3)::bigint) END AS amount_idr,
        pg_temp.one_of('{{qris,qris,qris,va-bri,va-bni,va-mandiri}}', pg_temp.chance(n, 8)) AS method,
        CASE WHEN kind = 'bank_transfer' THEN 'bank' WHEN n % 7 = 0 THEN 'midtrans' ELSE 'xendit' END AS provider,
        CASE kind
            WHEN 'to_wallet' THEN 'paid'
            WHEN 'transfer' THEN CASE WHEN luck < 0.02 THEN 'failed' ELSE 'completed' END
            WHEN 'investment' THEN CASE WHEN luck < 0.05 THEN 'cancelled' WHEN luck < 0.06 THEN 'failed'
                WHEN at > now() - interval '32 days' THEN 'active' ELSE 'completed' END
            WHEN 'bank_transfer' THEN CASE WHEN is_new THEN 'submitted'
                WHEN luck < 0.15 THEN pg_temp.one_of('{{waiting,cancelled,rejected}}', luck / 0.15) ELSE 'deposited' END
            WHEN 'withdrawal' THEN CASE
                WHEN is_new THEN pg_temp.one_of('{{held,held,held,held,requested,approved,sending,unknown}}', luck)
                WHEN luck < 0.08 THEN pg_temp.one_of('{{cancelled,rejected,failed,returned}}', luck / 0.08)
                ELSE 'paid' END
            ELSE CASE WHEN is_new AND luck < 0.08 THEN pg_temp.one_of('{{review,review,paid,issuing}}', luck / 0.08)
                WHEN luck < 0.015 THEN pg_temp.one_of('{{failed,closed,reversed}}', luck / 0.015)
                WHEN luck < 0.12 OR (is_new AND luck < 0.4) THEN 'waiting' ELSE 'credited' END
        END AS state
    FROM drawn, LATERAL (SELECT CASE WHEN kind IN ('to_wallet', 'transfer') THEN 5 ELSE 1 END) s (step)
)
SELECT n, at, kind, reference, c, amount_idr, method, provider, state, md5(reference)::uuid::text AS provider_id,
    round(amount_idr / 16000.0, 2) AS amount, (kind = 'withdrawal')::int AS fee,
    CASE WHEN kind = 'investment' AND state = 'completed' THEN 1 + n % 9 END AS result,
    CASE WHEN kind = 'deposit' THEN state WHEN state = 'deposited' THEN 'credited' END AS deposit_state,
    state IN ('credited', 'deposited', 'review', 'closed', 'reversed') OR (kind, state) = ('deposit', 'paid') AS is_paid,
    CASE WHEN (kind, state, method, provider, c % 10) = ('deposit', 'credited', 'va-bri', 'xendit', 1)
        THEN pg_temp.reference('va' || c) ELSE reference END AS paid_to
FROM decided;

INSERT INTO payments (id, created_at, provider, payment_id, reference, amount_idr, paid_at, state, customer_id, payer_id)
SELECT n, at + interval '30 s', provider, provider_id, paid_to, amount_idr, at + interval '29 s',
    CASE state WHEN 'review' THEN 'suspense' WHEN 'closed' THEN 'written_off' WHEN 'reversed' THEN 'reversed'
        ELSE 'placed' END, c, CASE WHEN state IN ('review', 'closed', 'reversed') THEN c END
FROM movements WHERE is_paid;

INSERT INTO provider_events (created_at, provider, subject, event, subject_id, reference, says_paid, body)
SELECT at + interval '30 s', provider, 'payment', 'payment.capture', provider_id, paid_to, true, ''
FROM movements WHERE is_paid AND kind = 'deposit';

INSERT INTO deposits (id, created_at, reference, customer_id, account_id, denomination, method, provider, order_id, code,
    expires_at, rate, spread_percent, rate_source, state, amount_idr, amount, quote_expires_at, payment_id, paid_at,
    credited_at, ticket)
SELECT n, at, reference, c, c, 'FIAT USD', CASE kind WHEN 'deposit' THEN method ELSE 'bank-transfer' END, provider,
    'pr-' || provider_id, CASE method WHEN 'qris' THEN repeat(provider_id, 6) ELSE (8808000000000000 + n)::text END,
    at + interval '2 days', 16000, 0, 'jisdor', deposit_state, amount_idr, amount, at + interval '30 minutes',
    CASE WHEN is_paid THEN n END, CASE WHEN is_paid THEN at + interval '29 s' END,
    CASE deposit_state WHEN 'credited' THEN at + interval '31 s' END,
    CASE deposit_state WHEN 'credited' THEN 500000000 + n END
FROM movements WHERE deposit_state IS NOT NULL;

INSERT INTO withdrawals (id, created_at, reference, customer_id, account_id, destination_id, wallet_id, denomination,
    amount, fee, amount_idr, rate, spread_percent, rate_source, state, reason, approved_at, provider, payout_id, sent_at,
    finished_at, refunded_at)
SELECT n, at, reference, c, c, CASE kind WHEN 'withdrawal' THEN c END,
    CASE kind WHEN 'to_wallet' THEN 2 * {customers} + c END, 'FIAT USD', amount, fee,
    CASE WHEN is_priced THEN amount_idr END, CASE WHEN is_priced THEN 16000 END, CASE WHEN is_priced THEN 0 END,
    CASE WHEN is_priced THEN 'jisdor' END, state, CASE state WHEN 'rejected' THEN 'The name differs' END,
    CASE WHEN is_priced THEN at + interval '20 s' END, CASE WHEN is_sent THEN provider END,
    CASE WHEN is_sent THEN 'disb-' || provider_id END, CASE WHEN is_sent THEN at + interval '21 s' END,
    CASE WHEN is_refunded OR state = 'paid' THEN at + interval '30 s' END,
    CASE WHEN is_refunded THEN at + interval '31 s' END
FROM movements, LATERAL (
    SELECT kind = 'withdrawal' AND state NOT IN ('requested', 'held', 'cancelled', 'rejected'),
        kind = 'withdrawal' AND state IN ('sending', 'unknown', 'paid', 'failed', 'returned'),
        state IN ('cancelled', 'rejected', 'failed', 'returned')) facts (is_priced, is_sent, is_refunded)
WHERE kind IN ('withdrawal', 'to_wallet');

INSERT INTO transfers (id, created_at, reference, customer_id, wallet_id, account_id, denomination, amount, fee, state,
    finished_at)
SELECT n, at, reference, c, 2 * {customers} + c, c, 'FIAT USD', amount, 0, state, at + interval '1 s'
FROM movements WHERE kind = 'transfer';

INSERT INTO bank_transfers (id, created_at, reference, customer_id, account_id, denomination, sent_as, instructions,
    amount, state, proof, submitted_at, bank_reference, received_at, reason)
SELECT n, at, reference, c, c, 'FIAT USD', 'FIAT IDR', 'Sample Bank 1234567890', amount_idr, state,
    CASE state WHEN 'submitted' THEN {photo} END, CASE WHEN state NOT IN ('waiting', 'cancelled') THEN at END,
    CASE WHEN is_paid THEN 'FT' || n END, CASE WHEN is_paid THEN at END,
    CASE state WHEN 'rejected' THEN 'Nothing arrived' END
FROM movements WHERE kind = 'bank_transfer';

INSERT INTO investments (id, created_at, reference, customer_id, account_id, plan_id, terms_id, denomination, principal,
    duration_days, state, started_at, matures_at, finished_at, result, evidence, cancellation)
SELECT n, at, reference, c, c, 1 + n / 100 % 4, 1 + n / 100 % 4, 'FIAT USD', amount, 30, state, at,
    at + interval '30 days', CASE WHEN state <> 'active' THEN least(now(), at + interval '30 days') END, result,
    CASE state WHEN 'completed' THEN 'Sample statement' END, CASE state WHEN 'cancelled' THEN 'by_customer' END
FROM movements WHERE kind = 'investment';

-- A step that names an account is the entry of an operation that is done.
CREATE TEMPORARY TABLE steps (kinds text[], states text[], step text, debit text, credit text, sum text, account text);
INSERT INTO steps VALUES
    ('{{deposit,bank_transfer}}', '{{credited,deposited,paid,review,closed,reversed}}', 'received', 'provider', 'suspense', 'rupiah', NULL),
    ('{{deposit}}', '{{closed}}', 'written_off', 'suspense', 'write_offs', 'rupiah', NULL),
    ('{{deposit}}', '{{reversed}}', 'reversed', 'suspense', 'provider', 'rupiah', NULL),
    ('{{deposit,bank_transfer}}', '{{credited,deposited,paid}}', 'sold', 'suspense', 'exchange', 'rupiah', NULL),
    ('{{deposit,bank_transfer}}', '{{credited,deposited,paid}}', 'bought', 'exchange', 'transit', 'amount', NULL),
    ('{{deposit,bank_transfer}}', '{{credited,deposited}}', 'DEP', 'transit', 'customer', 'amount', 'live'),
    ('{{withdrawal,to_wallet}}', '{{held,approved,sending,unknown,paid,cancelled,rejected,failed,returned}}', 'WDR', 'customer', 'transit', 'gross', 'live'),
    ('{{withdrawal}}', '{{cancelled,rejected,failed,returned}}', 'RFD', 'transit', 'customer', 'gross', 'live'),
    ('{{withdrawal}}', '{{paid}}', 'fee', 'transit', 'fees', 'fee', NULL),
    ('{{withdrawal}}', '{{paid}}', 'sold', 'transit', 'exchange', 'amount', NULL),
    ('{{withdrawal}}', '{{paid}}', 'paid', 'exchange', 'provider', 'rupiah', NULL),
    ('{{to_wallet}}', '{{paid}}', 'WAL', 'transit', 'customer', 'amount', 'wallet'),
    ('{{transfer}}', '{{completed}}', 'TRO', 'customer', 'transit', 'amount', 'wallet'),
    ('{{transfer}}', '{{completed}}', 'TRI', 'transit', 'customer', 'amount', 'live'),
    ('{{investment}}', '{{active,completed,cancelled}}', 'INV', 'customer', 'transit', 'amount', 'live'),
    ('{{investment}}', '{{active,completed,cancelled}}', 'invested', 'transit', 'invested', 'amount', NULL),
    ('{{investment}}', '{{completed}}', 'result', 'investment_results', 'invested', 'result', NULL),
    ('{{investment}}', '{{completed,cancelled}}', 'released', 'invested', 'transit', 'gross', NULL),
    ('{{investment}}', '{{completed,cancelled}}', 'RET', 'transit', 'customer', 'gross', 'live');
CREATE TEMPORARY TABLE steps_by_state AS
SELECT kind, state, step, debit, credit, sum, account FROM steps, unnest(kinds) kind, unnest(states) state;
ANALYZE movements, steps_by_state;

INSERT INTO entries (created_at, cause, step, debit, credit, amount, currency, account_id, provider)
SELECT at + interval '30 s',
    CASE WHEN step IN ('received', 'written_off', 'reversed') THEN provider || ':' || provider_id ELSE reference END,
    step, debit, credit,
    CASE sum WHEN 'rupiah' THEN amount_idr WHEN 'amount' THEN amount WHEN 'fee' THEN fee WHEN 'result' THEN result
        ELSE amount + fee + coalesce(result, 0) END,
    CASE sum WHEN 'rupiah' THEN 'IDR' ELSE 'USD' END,
    CASE account WHEN 'live' THEN c WHEN 'wallet' THEN 2 * {customers} + c END,
    CASE WHEN 'provider' IN (debit, credit) THEN provider END
FROM movements JOIN steps_by_state USING (kind, state);

INSERT INTO operations (created_at, flow, reference, comment, caused_at, customer_id, account_id, amount, currency,
    server_id, login, mt5_amount, state, attempt, ticket, finished_at)
SELECT created_at, step, cause, step || ':' || cause, created_at, (account_id - 1) % {customers} + 1, account_id, change,
    'USD', CASE WHEN is_live THEN 1 END, CASE WHEN is_live THEN (1000000 + account_id)::text END,
    CASE WHEN is_live THEN change END, 'done', 1, CASE WHEN is_live THEN 700000000 + id END, created_at
FROM entries, LATERAL (SELECT CASE credit WHEN 'customer' THEN amount ELSE -amount END, account_id <= {customers})
    facts (change, is_live)
WHERE account_id IS NOT NULL;

INSERT INTO operations (created_at, flow, reference, comment, caused_at, customer_id, account_id, amount, currency,
    server_id, login, mt5_amount, state)
SELECT at, flow, reference, flow || ':' || reference, at, c, c, change, 'USD', 1, (1000000 + c)::text, change, 'queued'
FROM movements JOIN (VALUES ('deposit', 'paid', 'DEP', 1), ('withdrawal', 'requested', 'WDR', -1))
    waiting (kind, state, flow, sign) USING (kind, state), LATERAL (SELECT sign * (amount + fee)) facts (change);

-- After the customers' accounts comes a pool of a twentieth as many of each type.
INSERT INTO accounts (id, created_at, customer_id, type, active, server_id, login, password, mt_version, leverage,
    group_id, claimed_at, checked_at, keeper, denomination, balance, moved_at, mt5_balance, mt5_free_margin, mt5_read_at,
    updated_at)
SELECT id, at, c, type, true, CASE WHEN type <> 'WALLET' THEN 1 END,
    CASE WHEN type <> 'WALLET' THEN (1000000 + id)::text END, CASE WHEN type <> 'WALLET' THEN {trading_password} END,
    CASE WHEN type <> 'WALLET' THEN 5 END, 100, CASE type WHEN 'LIVE' THEN 1 END,
    CASE WHEN type <> 'WALLET' AND c IS NOT NULL THEN at END, at, CASE type WHEN 'LIVE' THEN 'mt5' ELSE 'kasir' END,
    CASE WHEN type <> 'DEMO' AND c <= {verified} THEN 'FIAT USD' END, coalesce(balance, 0), moved_at,
    CASE type WHEN 'LIVE' THEN 1000 END, CASE type WHEN 'LIVE' THEN 1000 END, CASE type WHEN 'LIVE' THEN at END,
    CASE WHEN c IS NOT NULL THEN least(coalesce(moved_at, at), now()) END
FROM (
    SELECT c, at, c, 'LIVE' FROM people
    UNION ALL SELECT {customers} + c, at, c, 'DEMO' FROM people
    UNION ALL SELECT 2 * {customers} + c, at, c, 'WALLET' FROM people WHERE is_verified AND c % 5 = 1
    UNION ALL SELECT 3 * {customers} + c, now(), NULL, CASE c % 2 WHEN 0 THEN 'LIVE' ELSE 'DEMO' END
        FROM people WHERE c <= {customers} / 10
) listed (id, at, c, type)
LEFT JOIN (
    SELECT account_id, sum(amount), max(created_at) FROM operations WHERE state = 'done' GROUP BY account_id
) booked (id, balance, moved_at) USING (id)
ORDER BY id;

INSERT INTO audit_entries (created_at, event, actor_id, customer_id, details)
SELECT at, event, c, c, '{{}}' FROM people, unnest('{{registered,account_claimed}}'::text[]) event;
INSERT INTO audit_entries (created_at, event, actor_id, customer_id, reference)
SELECT at + delay, event, actor_id, c, CASE WHEN event <> 'signed_in' THEN reference END
FROM movements,
    LATERAL (SELECT CASE kind WHEN 'to_wallet' THEN 'withdrawal' ELSE kind END || 's.') names (prefix),
    LATERAL (VALUES
        (interval '0 s', CASE WHEN n % 4 = 0 THEN 'signed_in' END, c),
        ('0 s', prefix || CASE WHEN kind IN ('deposit', 'bank_transfer') THEN 'waiting' ELSE 'requested' END, c),
        ('20 s', CASE WHEN (kind, state) = ('withdrawal', 'paid') THEN 'withdrawals.approved' END, pg_temp.staff(n)),
        ('30 s', CASE state WHEN 'credited' THEN 'deposits.paid' END, NULL),
        ('31 s', CASE WHEN state NOT IN ('waiting', 'requested') THEN prefix || state END, NULL)
    ) happened (delay, event, actor_id)
WHERE event IS NOT NULL;

INSERT INTO review_items (id, created_at, kind, cause, customer_id, reference, payment_id, evidence, notified_at,
    resolved_at, resolved_by_id, resolution, reason)
SELECT n, at, pg_temp.one_of('{{late_payment,short_payment,over_payment}}', pg_temp.chance(n, 9)),
    provider || ':' || provider_id, c, reference, n, jsonb_build_object('expected_idr', amount_idr + 1000), at,
    CASE state WHEN 'closed' THEN at END, CASE state WHEN 'closed' THEN pg_temp.staff(n) END,
    CASE state WHEN 'closed' THEN 'write_off' END, CASE state WHEN 'closed' THEN 'Nobody claimed it' END
FROM movements WHERE state IN ('review', 'closed');

INSERT INTO notes (created_at, author_id, customer_id, reference, text)
SELECT at, pg_temp.staff(n), c, reference, 'The customer called about this.' FROM movements WHERE n % 97 = 0;

INSERT INTO proposals (id, created_at, kind, subject_id, reference, customer_id, terms, reason, state, proposed_by_id,
    decided_by_id)
SELECT n, at, CASE kind WHEN 'investment' THEN 'investment_result' WHEN 'deposit' THEN 'adjustment' ELSE kind END,
    CASE kind WHEN 'deposit' THEN c ELSE n END, pg_temp.reference('proposal' || n), c,
    CASE kind
        WHEN 'investment' THEN jsonb_build_object('plan', 'Sample plan ' || 1 + n / 100 % 4, 'currency', 'USD',
            'count', 1, 'principal', amount::text, 'result', result::text)
        WHEN 'deposit' THEN jsonb_build_object('amount', amount::text, 'denomination', 'FIAT USD')
        ELSE jsonb_build_object('amount', amount_idr::text, 'received_at', at, 'bank_reference', 'FT' || n,
            'transfer', reference) END,
    'Sample statement', CASE WHEN state = 'submitted' THEN 'open' WHEN kind = 'deposit' THEN 'declined' ELSE 'confirmed' END,
    pg_temp.staff(n), CASE WHEN state <> 'submitted' THEN pg_temp.staff(n + 1) END
FROM movements
WHERE result IS NOT NULL OR state = 'deposited' OR (state = 'submitted' AND n % 2 = 0) OR n % 500 = 99;
UPDATE investments SET proposal_id = id, proposed_result = result WHERE result IS NOT NULL;

INSERT INTO rates (created_at, currency, source, rate, published_at, valid_from, valid_until)
SELECT day, 'USD', 'jisdor', 16000, day, day, day + interval '1 day'
FROM generate_series(now() - interval '365 days', now(), '1 day') day;

INSERT INTO reconciliation_runs (created_at, kind, subject, state, since, until, checked, finished_at)
SELECT day, kind, subject, 'done', day - interval '1 day', day, {movements} / 365, day
FROM generate_series(now() - interval '365 days', now(), '1 day') day,
    (VALUES ('sweep', 'xendit'), ('payouts', 'xendit'), ('deals', '1'), ('books', '')) parts (kind, subject)
ORDER BY day;
INSERT INTO reconciliation_findings (run_id, item_id) SELECT 1 + id % 100, id FROM review_items;

-- A bank account with a line for every tenth movement. All are bank charges, so that the other books need no change.
INSERT INTO bank_accounts (id, bank, number, holder, start_day, opening_balance)
VALUES (1, 'mandiri', '0000000000003', 'CONTOH BERJANGKA PT', current_date - 365, 0);
INSERT INTO bank_statements (id, bank_account_id, state, file_name, layout, first_day, last_day, whole_through, lines, new,
    credits_idr, debits_idr)
VALUES (1, 1, 'confirmed', 'mutasi.csv', 'Mandiri MCM', current_date - 365, current_date, current_date - 1,
    {movements} / 10, 0, 0, 0);
INSERT INTO statement_lines (bank_account_id, statement_id, day, amount, place, reference, description, state, house_class,
    book, postings)
SELECT 1, 1, current_date - (n % 366)::int, -n, 1, pg_temp.reference('line' || n), 'Biaya Adm', 'house', 'charges',
    'bank_charges', 1
FROM generate_series(1, ({movements} / 10)::bigint) n;
INSERT INTO bank_statement_rows (statement_id, position, day, amount, place, description)
SELECT 1, -amount - 1, day, amount, place, description FROM statement_lines;
INSERT INTO bank_days (bank_account_id, day, is_whole, is_from_feed, recorded_idr)
SELECT 1, day, true, false, sum(amount) FROM statement_lines GROUP BY day;
INSERT INTO entries (cause, step, debit, credit, amount, currency, provider)
SELECT reference, 'line_1', 'bank_charges', 'provider', -amount, 'IDR', 'bank-mandiri-0000000000003' FROM statement_lines;

-- An event and a delivery for each deposit and withdrawal. The endpoint is off, so that the bulk jobs send nothing.
INSERT INTO event_endpoints (id, name, url, active, secret)
VALUES (1, 'Sample CRM', 'https://crm.example.com/kasir', false, {event_secret});
INSERT INTO events (id, created_at, type, customer_id, reference, position, mark, published_at, public_id, body)
SELECT n, created_at, type, customer_id, reference, n, 'sample', now(), 'evt_' || reference,
    json_build_object('id', 'evt_' || reference, 'type', type, 'timestamp', created_at, 'data', json_build_object(
        'customer_id', customer_id, 'external_id', NULL, 'reference', reference, 'account_id', account_id,
        'amount', json_build_object('amount', amount::numeric(28, 2)::text, 'currency', 'USD')))
FROM (
    SELECT *, row_number() OVER () AS n FROM (
        SELECT created_at, 'deposit.credited' AS type, customer_id, reference, account_id, coalesce(amount, 0) AS amount
        FROM deposits
        UNION ALL SELECT created_at, 'withdrawal.requested', customer_id, reference, account_id, amount FROM withdrawals
    ) causes
) numbered;
INSERT INTO event_deliveries (id, event_id, endpoint_id, state, queued_at, attempts, tried_at, status)
SELECT id, id, 1, CASE id % 200 WHEN 0 THEN 'failed' WHEN 1 THEN 'waiting' ELSE 'delivered' END, created_at, 1, created_at,
    CASE WHEN id % 200 < 2 THEN 503 ELSE 200 END
FROM events;
-- A dealer's deal on every tenth login. All but one in a hundred are explained.
INSERT INTO dealer_deals (server_id, ticket, login, account_id, amount, currency, comment, booked_at, explained_at, explanation)
SELECT 1, 9000000000 + id, login, id, -1, 'USD', 'Inactivity fee', created_at,
    CASE WHEN id % 1000 <> 0 THEN created_at END, CASE WHEN id % 1000 <> 0 THEN 'Monthly fee' END
FROM accounts WHERE keeper = 'mt5' AND id % 10 = 0;

-- A full batch of credits each week. The last few wait for staff, and the others were declined.
INSERT INTO credit_batches (id, created_at, reference, name, digest, size, totals, state, uploaded_by_id)
SELECT n, now() - interval '1 week' * (52 - n), pg_temp.reference('batch' || n), 'Commissions, week ' || n, md5(n::text),
    1000, '{{"USD": "12500"}}', CASE WHEN n > 48 THEN 'received' ELSE 'declined' END, pg_temp.staff(n)
FROM generate_series(1, 52) n;
INSERT INTO credits (batch_id, reference, customer_id, account_id, denomination, amount)
SELECT n, pg_temp.reference('credit' || n || ':' || c), c, c, 'FIAT USD', 12.5
FROM generate_series(1, 52) n, generate_series(1, least(1000, {verified})) c ORDER BY n, c;

CREATE TABLE public._orders_runs (
    run_id text,
    partition_label text
);
CREATE TABLE public.orders (
    id bigint,
    city text,
    amount bigint,
    note text
);
CREATE TABLE public.orders_quarantine (
    id text,
    city text,
    amount text,
    note text,
    _row bigint,
    _failed text,
    _run_id text,
    _extra_cells text
);
INSERT INTO public._orders_runs VALUES ('run-1', '');
INSERT INTO public.orders VALUES (1, 'New York', 10, 'naïve');
INSERT INTO public.orders VALUES (4, 'New York', 40, 'plain');
INSERT INTO public.orders_quarantine VALUES ('2', 'New York', '-20', 'café, 5 €', 3, '["amount.minimum"]', 'run-1', NULL);
INSERT INTO public.orders_quarantine VALUES ('3', 'New York', '-30', '=1+A1', 4, '["amount.minimum"]', 'run-1', NULL);

from playwright.sync_api import expect

from tests.browser.driving import pick, upload, wait_until_drawn
from tests.checkpoints.unsettled import checkpoint, graph_bytes


def test_answers_give_an_unsettled_checkpoint_its_rank_and_can_be_taken_back(page, address, tmp_path):
    content, truth = checkpoint(1)
    (tmp_path / "graph.npz").write_bytes(graph_bytes())
    (tmp_path / "gcn_split1.pt").write_bytes(content)
    page.goto(f"{address}/compare?from=Files")
    pick(page, "Dataset", "Your own graph")
    upload(page, "Graph", tmp_path / "graph.npz")
    upload(page, "Checkpoints or predictions", tmp_path / "gcn_split1.pt")
    card, ranking = page.locator(".st-key-unsettled_runs"), page.get_by_role("table").first
    expect(page.get_by_text("No run is settled yet")).to_be_visible()
    true_answers = {"self_loops": "yes", "feature_norm": "none", "activation": "relu", "adjacency_norm": "sym"}
    while card.count():
        offered = [card.locator(f"[class*='{name}-{value}'] button") for name, value in true_answers.items()]
        next((button for button in offered if button.count()), card.get_by_role("button")).first.click()
        wait_until_drawn(page)
    shown = float(ranking.get_by_role("cell").nth(1).inner_text().split()[0])
    assert abs(shown - truth) <= 0.01
    while (given := page.locator(".st-key-given_answers button:visible")).count():
        given.first.click()
        wait_until_drawn(page)
    expect(card).to_contain_text("gcn_split1.pt")

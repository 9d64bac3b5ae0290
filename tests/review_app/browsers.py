"""One interface to the page in Chromium, through Playwright, and Firefox, through Marionette."""

import json

from review_app.client import wait_until

_TIMEOUT_SECONDS = 30
_CLICK_INTERVAL_MS = 80  # long enough for the page to advance between two clicks
_IS_IDLE_SCRIPT = (
    "document.body?.ariaBusy === 'false' && !document.querySelector('[aria-busy=true]')"
)
_CENTER_SCRIPT = """(() => {
  const element = [...document.querySelectorAll(%s)].find((candidate) =>
    candidate.checkVisibility() && [null, candidate.textContent.trim()].includes(%s));
  if (!element) return null;
  element.scrollIntoView({ block: "nearest" });
  const box = element.getClientRects()[0];
  return [box.x + box.width / 2, box.y + box.height / 2].map(Math.round);
})()"""
_WEBDRIVER_KEYS = {
    "Tab": "\ue004",
    "Enter": "\ue007",
    "Shift": "\ue008",
    "Escape": "\ue00c",
    "ArrowLeft": "\ue012",
    "ArrowUp": "\ue013",
    "ArrowRight": "\ue014",
    "ArrowDown": "\ue015",
}


class Tab:
    """Sends real key and pointer events, and waits after each action until the page is idle."""

    def wait_until_idle(self):
        wait_until(lambda: self.evaluate(_IS_IDLE_SCRIPT), _TIMEOUT_SECONDS)

    def press_keys(self, *keys):
        for key in keys:
            self.send_key(key)
            self.wait_until_idle()

    def type_text(self, text):
        for character in text:
            self.send_key(character)
        self.wait_until_idle()

    def locate_element(self, selector, text=None):
        """Wait for a visible element, and return the coordinates of its center."""
        script = _CENTER_SCRIPT % (json.dumps(selector), json.dumps(text))
        return wait_until(lambda: self.evaluate(script), _TIMEOUT_SECONDS)

    def locate_word(self, word):
        return self.locate_element("#sentence .token", word)

    def click(self, selector, text=None, click_count=1):
        self.send_clicks(self.locate_element(selector, text), click_count)
        self.wait_until_idle()

    def select_words(self, first_word, last_word=None):
        self.drag(self.locate_word(first_word), self.locate_word(last_word or first_word))

    def drag(self, start, end):
        self.send_drag(start, end)
        self.wait_until_idle()

    def fill_input(self, selector, text):
        self.click(selector)
        self.evaluate("document.activeElement.select()")
        self.type_text(text)
        self.press_keys("Enter")

    def get_values(self, selector, expression="textContent"):
        """Evaluate a property of each visible element."""
        elements = f"[...document.querySelectorAll({json.dumps(selector)})]"
        visible_elements = f"{elements}.filter((element) => element.checkVisibility())"
        return self.evaluate(f"{visible_elements}.map((element) => element.{expression})")

    def get_text(self, selector="#sentence"):
        return "".join(self.get_values(selector))


class ChromiumTab(Tab):
    def __init__(self, page, url):
        self.page, self.errors = page, []
        page.on("pageerror", lambda error: self.errors.append(error))
        page.goto(url)

    def evaluate(self, expression):
        return self.page.evaluate(expression)

    def reload(self):
        self.page.reload()
        self.wait_until_idle()

    def send_key(self, key):
        if key.isascii():
            self.page.keyboard.press(key)
        else:
            self.page.keyboard.type(key)

    def send_clicks(self, point, click_count):
        delay = _CLICK_INTERVAL_MS if click_count > 1 else 0
        self.page.mouse.click(*point, click_count=click_count, delay=delay)

    def send_drag(self, start, end):
        mouse = self.page.mouse
        mouse.move(*start)
        mouse.down()
        mouse.move(*end)
        mouse.up()


class FirefoxTab(Tab):
    errors = ()

    def __init__(self, firefox, url):
        self._firefox, self._handle = firefox, firefox.open("tab")["handle"]
        self.driver.navigate(url)

    @property
    def driver(self):
        if self._firefox.window != self._handle:
            self._firefox.switch_to_window(self._handle)
        return self._firefox

    def close(self):
        self.driver.close()
        self._firefox.switch_to_window(self._firefox.window_handles[0])

    def evaluate(self, expression):
        return self.driver.execute_script(f"return {expression}")

    def reload(self):
        self.driver.refresh()
        self.wait_until_idle()

    def send_key(self, key):
        key_codes = [_WEBDRIVER_KEYS.get(name, name) for name in key.split("+")]
        actions = self.driver.actions.sequence("key", "keyboard")
        for key_code in key_codes:
            actions.key_down(key_code)
        for key_code in reversed(key_codes):
            actions.key_up(key_code)
        actions.perform()

    def send_clicks(self, point, click_count):
        delay = _CLICK_INTERVAL_MS if click_count > 1 else 0
        actions = self._create_mouse_actions().pointer_move(*point)
        for _ in range(click_count):
            actions.pointer_down().pause(delay).pointer_up()
        actions.perform()
        self.driver.actions.release()  # otherwise a later click counts as a double click

    def send_drag(self, start, end):
        actions = self._create_mouse_actions().pointer_move(*start).pointer_down()
        actions.pointer_move(*end).pointer_up().perform()
        self.driver.actions.release()

    def _create_mouse_actions(self):
        return self.driver.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})

// Runs inside Thunderbird, with its privileges, and answers one notice. See thunderbird.py.
const { notice, mailto, text, html, below, signature, change, patience } = arguments[0];
const { MailServices } = ChromeUtils.importESModule("resource:///modules/MailServices.sys.mjs");
const main = Services.wm.getMostRecentWindow("mail:3pane");
const account = MailServices.accounts.getAccount("account1");

async function until(find, what) {
  const deadline = Date.now() + patience * 1000;
  let found;
  while (!(found = find())) {
    if (Date.now() > deadline) throw new Error(`waited ${patience} s for ${what}`);
    await new Promise(resolve => main.setTimeout(resolve, 20));
  }
  return found;
}

function setUp() {
  const identity = account.defaultIdentity;
  identity.composeHtml = html;
  identity.replyOnTop = below ? 0 : 1;
  identity.htmlSigText = signature ?? "";
}

function deliver() {
  const root = account.incomingServer.rootFolder.QueryInterface(Ci.nsIMsgLocalMailFolder);
  const folder = root.getChildNamed("Notices") ?? root.createLocalSubfolder("Notices");
  return folder.QueryInterface(Ci.nsIMsgLocalMailFolder).addMessage(notice);
}

async function show(tabs, mail) {
  const tab = tabs.openTab("mailMessageTab", { messageURI: mail.folder.getUriForMsg(mail) });
  await until(() => tab.chromeBrowser.contentWindow?.msgLoaded, "the notice to be shown");
  return tab.chromeBrowser.contentWindow;
}

function follow(reader) {
  const page = reader.getMessagePaneBrowser().contentDocument;
  const link = [...page.links].find(each => each.getAttribute("href") == mailto);
  if (link) link.click();
  // The plain part's links are not on show. This is what Thunderbird does with a link from another program.
  else MailServices.compose.OpenComposeWindowWithURI(null, Services.io.newURI(mailto), account.defaultIdentity);
}

function type(editor, typed) {
  typed.split("\n").forEach((line, number) => {
    if (number) editor.document.execCommand("insertParagraph"); // The Enter key.
    if (line) editor.insertText(line);
  });
}

function selectInQuote(editor, old) {
  const quote = editor.document.querySelector("blockquote[type=cite], span[_moz_quote]");
  const texts = editor.document.createTreeWalker(quote, main.NodeFilter.SHOW_TEXT);
  for (let node; (node = texts.nextNode()); ) {
    const start = node.data.indexOf(old);
    if (start >= 0 && node.parentNode.localName != "style") {
      editor.selection.setBaseAndExtent(node, start, node, start + old.length);
      return;
    }
  }
  throw new Error(`the quote has no '${old}'`);
}

async function answer() {
  await until(() => main.gMailInit?.delayedStartupFinished, "the main window");
  const tabs = main.document.getElementById("tabmail");
  let composer;
  try {
    setUp();
    const reader = await show(tabs, deliver());
    if (mailto) follow(reader);
    else reader.document.getElementById("hdrReplyButton").click();
    composer = await until(() => Services.wm.getMostRecentWindow("msgcompose"), "the composer");
    await until(() => composer.composeEditorReady, "the editor");
    const editor = composer.GetCurrentEditor();
    if (text) type(editor, text);
    if (change) {
      selectInQuote(editor, change[0]);
      if (change[1]) type(editor, change[1]);
      else editor.document.execCommand("delete");
    }
    await until(() => !composer.document.getElementById("button-send").disabled, "the Send button");
    composer.goDoCommand("cmd_sendNow");
    await until(() => composer.closed, "the mail to be sent");
  } finally {
    if (composer && !composer.closed) composer.close();
    tabs.closeOtherTabs(0);
  }
}

return answer();
